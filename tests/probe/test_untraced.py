import sys

from paddlemem.probe.untraced import untraced


def hidden():
    return int("not a number")


def afterwards():
    pass


def test_a_profile_function_misses_the_work_and_nothing_else_even_if_it_fails():
    events, failure = [], None
    sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
    try:
        try:
            untraced(hidden)
        except ValueError as error:
            failure = error
        afterwards()
    finally:
        sys.setprofile(None)
    assert failure
    assert (("call", "hidden") in events) == (sys.version_info < (3, 11))
    calls = [event for event in events if event[0] in ("call", "return") and event[1] != "hidden"]
    assert calls == [("call", "untraced"), ("return", "untraced"), ("call", "afterwards"), ("return", "afterwards")]
