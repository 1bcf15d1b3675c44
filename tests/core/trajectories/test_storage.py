import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kcfcli.core.trajectories.packing import RUN, new_packed, pack, unpack
from kcfcli.core.trajectories.queue import RowQueue


def test_packing_errs_by_a_share_of_each_runs_largest():
    scales = np.array([0, 1e-30, 1e-3, 1, 500])[:, None]
    values = (np.random.default_rng(0).normal(size=(5, RUN)) * scales).astype(np.float32)
    values[:, 7] = 0
    packed, restored = new_packed(values.size), np.empty_like(values)
    pack(values.ravel(), packed)
    unpack(packed, restored.ravel())
    assert (abs(restored - values) <= abs(values).max(axis=1, keepdims=True) / 65_000 + 1e-24).all()
    assert not restored[:, 7].any()


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40))))
def test_the_queue_behaves_as_a_list(moves):
    queue, expected, made = RowQueue((2,), np.int64), [], 0
    for pushed, popped in moves:
        fresh = np.arange(made, made + 2 * pushed).reshape(-1, 2)
        queue.push(pushed)[:] = fresh
        expected, made = expected + fresh.tolist(), made + 2 * pushed
        assert queue.pop(min(popped, len(expected))).tolist() == expected[:popped]
        expected = expected[popped:]
        assert queue.rows.tolist() == expected
