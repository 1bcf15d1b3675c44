"""The kinds of feature file, told apart by the end of the name."""

from pathlib import Path

from kcfcli.core.errors import OptionError

FEATURE_FORMATS = ("txt", "txt.gz", "csv", "npy")
FEATURE_SUFFIXES = (".txt", ".gz", ".csv", ".npy", ".features")
# Ends the lines of a run that failed. It is no number, and no comment that a reader would skip.
INCOMPLETE = b"kcf:incomplete\n"


def feature_format(path: Path) -> str:
    """The format of the file at `path`. As with DenseTrackStab, any name may hold text."""
    return {".gz": "txt.gz", ".csv": "csv", ".npy": "npy"}.get(path.suffix.lower(), "txt")


def output_format(path: Path) -> str:
    """The format to write at `path`, refusing a name that promises another."""
    name = path.name.lower()
    unwritten = (".csv.gz", ".npy.gz", ".npz", ".mat", ".h5", ".json", ".xlsx", ".zip", ".xz")
    if name.endswith(unwritten):
        endings = ", ".join(f".{kind}" for kind in FEATURE_FORMATS)
        raise OptionError(f"{path}: features can't be written so; end the name in {endings}.")
    return feature_format(path)
