from collections import Counter

import pytest

from paddlemem.core.leak_kinds import KINDS, kind_named, kind_of
from paddlemem.core.leak_kinds.kind import Contents
from tests.support import MIB


def contents(items=100, size_bytes=100 * MIB, family="list", name="kept", parent_family="", root="", **counts):
    return Contents(items, size_bytes, Counter({"objects": items + 1, **counts}), family, name, parent_family, root)


@pytest.mark.parametrize(
    ("found", "name"),
    [
        (contents(), "container"),
        (contents(graph=24), "container"),
        (contents(graph=25), "graph"),
        (contents(items=0, graph=1), "graph"),
        (contents(graph=100, exception=100), "exception"),
        (contents(thread=100, loader=100), "loader"),
        (contents(thread=100, loader=100, root="finished_loader"), "finished_loader"),
        (contents(graph=100, root="output"), "output"),
        (contents(name="_forward_post_hooks", parent_family="layer"), "hook"),
        (contents(name="my_hooks", parent_family="other"), "container"),
        (contents(family="lru"), "cache"),
        (contents(family="simple_queue"), "queue"),
        (contents(shm=60 * MIB), "shm"),
        (contents(retained=90 * MIB, viewed=MIB), "view"),
        (contents(retained=90 * MIB, viewed=45 * MIB), "container"),
        (contents(items=0), "value"),
        (contents(size_bytes=10_000, extension=100), "extension"),
        (contents(size_bytes=10_000), "small"),
    ],
)
def test_a_holder_is_of_the_first_kind_that_describes_it(found, name):
    assert kind_of(found).name == name


def test_each_kind_has_its_own_name_and_advice():
    assert len({kind.name for kind in KINDS}) == len({kind.advice for kind in KINDS}) == len(KINDS)


def test_a_kind_from_a_later_release_gets_a_containers_advice():
    assert kind_named("from a later release").advice == kind_named("container").advice
