"""How many items a holder is said to have when the recording is over."""

from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run
from tests.support import paced

LOOP = """
        def fill(kept):
            for step in range(150):
                paced_step()
                kept.append(np.ones(2**16))
"""


def test_a_holder_is_counted_once_more_when_the_recording_stops(paddle_process):
    top = paddle_process.profile(paced(LOOP + "        results = []; fill(results)"))["suspects"][0]
    assert (top["holder"], top["items"]) == ("results", 150)


def test_a_local_that_is_gone_by_then_keeps_its_earlier_count(paddle_process):
    code = paced(LOOP + "        results = []; fill(results); fill([])")
    items = {each["holder"]: each["items"] for each in paddle_process.profile(code)["suspects"]}
    assert 75 < items["kept"] < 150
    (log,) = read_run(RunFolder.open("run")).processes
    last = {holder.path: log.holder_sizes[number][-1].items for number, holder in log.holders.items()}
    assert (last["results"], last["kept"]) == (150, 0)
