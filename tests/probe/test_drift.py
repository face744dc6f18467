import pytest

from paddlemem.probe.drift import ResidentDrift
from tests.support import MIB


@pytest.mark.parametrize(
    ("outside_mib", "left_mib"),
    [([80, 70, 90, 78], [80, 80, 80, 80]), ([80, 90, 100, 130], [80, 80, 84, 114]), ([80, 20, 30], [80, 36, 36])],
    ids=["it wanders", "it grows", "it is given back"],
)
def test_only_change_beyond_the_noise_is_left(outside_mib, left_mib):
    drift, left = ResidentDrift(), []
    for size_mib in outside_mib:
        drift.add(size_mib * MIB)
        left.append(size_mib - drift.size_bytes / MIB)
    assert left == left_mib
