import pytest

from paddlemem.monitor.captures.from_tracemalloc import kept_rises


@pytest.mark.parametrize(
    ("levels", "rises"),
    [
        ([5, 6, 7, 8, 9, 10], [0, 1, 1, 1, 1, 1]),
        ([5, 5, 5, 5, 5, 5], [0] * 6),
        ([1, 2, 3, 3, 3, 3], [0] * 6),
        ([1, 9, 3, 9, 5, 6], [0, 2, 0, 2, 0, 1]),
    ],
    ids=["leak", "replaced", "ring", "leak under spikes"],
)
def test_only_what_a_stack_keeps_adding_counts(levels, rises):
    assert kept_rises(levels, [False] * len(levels)) == rises
