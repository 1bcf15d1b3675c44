PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed

.PHONY: demo test test-bounds test-datumaro lint bench docs clean

demo: $(INSTALLED)
	$(BIN)/python scripts/make_samples.py demo/samples
	$(BIN)/kcf batch demo/samples -o demo/out --render
	$(BIN)/kcf classify train demo/samples -K 16 -o demo/model.npz
	$(BIN)/python scripts/make_samples.py demo/unseen.mp4 --motion circle --seed 99
	@echo "A new clip, in which the object moves in a circle:"
	@$(BIN)/kcf classify predict demo/model.npz demo/unseen.mp4
	$(BIN)/python scripts/make_samples.py demo/long.mp4 --frames 75 --seed 99 \
		--motion slide --motion circle --motion none --motion bounce --motion circle
	@echo "A longer video, 3 seconds each of slide, circle, nothing, bounce and circle:"
	@$(BIN)/kcf classify scan demo/model.npz demo/long.mp4 --render demo/timeline.png
	@echo "Its timeline is demo/timeline.png."
	@echo "Boxes, features and rendered videos are in demo/out; start at demo/out/report.csv."

test: $(INSTALLED)
	$(BIN)/python -m pytest

test-bounds: $(INSTALLED)
	$(BIN)/python -m scripts.check_bounds

# datumaro has an environment of its own, since it asks for older OpenCV and pandas.
test-datumaro: $(INSTALLED) .venv-datumaro/installed
	KCF_DATUMARO_PYTHON=$(CURDIR)/.venv-datumaro/bin/python \
		$(BIN)/python -m pytest tests/commands/export/test_datumaro.py

.venv-datumaro/installed:
	$(PYTHON) -m venv .venv-datumaro
	.venv-datumaro/bin/python -m pip install --quiet "datumaro~=1.13.0"
	touch $@

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.make_reference --check

# For example: make bench BENCH="--videos ~/clips --densetrackstab ~/bin/DenseTrackStab"
bench: $(INSTALLED)
	$(BIN)/python -m scripts.bench $(BENCH)

docs: $(INSTALLED)
	$(BIN)/python -m scripts.make_reference

clean:
	rm -rf $(VENV) .venv-datumaro .venv-peers build demo dist *.egg-info

$(INSTALLED): setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m compileall -q kcfcli  # as pip does for a wheel; it is a fifth of start-up
	touch $@
