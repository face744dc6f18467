"""Kills that only a real out-of-memory killer could make, from made-up records."""

import pytest

from paddlemem.analysis.analyse import analyse
from paddlemem.core.run.records import Ending, OomKills
from tests.analysis.made_up import made_up_run
from tests.support import MIB


@pytest.mark.parametrize(
    ("mib_a_step", "counts", "ending", "expected"),
    [
        (1, [(0, 4), (20, 5)], ("signal", "SIGKILL"), ("host-oom", True)),
        (1, [(0, 4), (20, 5)], ("lost", ""), ("host-oom", True)),
        (1, [(0, 4), (5, 5)], ("signal", "SIGKILL"), ("interrupted", True)),  # another program's, long before
        (1, [], ("signal", "SIGKILL"), ("interrupted", False)),
        (9, [(0, 4)], ("signal", "SIGKILL"), ("host-oom", False)),
        (9, [], ("exit", "137"), ("host-oom", False)),
        (9, [(0, 4)], ("signal", "SIGTERM"), ("interrupted", True)),
        (1, [(0, 4)], ("lost", ""), ("other-crash", False)),
    ],
)
def test_a_kill_is_judged_by_the_counter_and_the_free_memory(mib_a_step, counts, ending, expected):
    run = made_up_run(lambda step: step * mib_a_step * MIB)
    run.ending, run.oom_kills = Ending(20.0, *ending), [OomKills(*count) for count in counts]
    found = analyse(run).post_mortem.diagnosis
    assert (found.cause, found.is_certain, found.facts.last_step) == (*expected, 200)
