"""The real pynvml against a compiled stand-in for the driver, with Paddle's real GPU counters moved by hand."""

import itertools
import sys
from pathlib import Path

import psutil
import pytest

from tests.device.scene import CONTEXT_MIB, add_gpu, use_gpu
from tests.support import (
    MIB,
    PADDLEMEM,
    execute,
    paced,
    profile_script,
    report,
    started,
    succeed,
    wait_until,
    write_script,
)

TRAINING = """
    from tests.device.scene import *
    gpu = Gpu({})
    gpu.allocate(1000)
    for step in range(60):
        gpu.allocate(500); paced_step(); gpu.allocate(-500)
        {}
"""


def train(gpu, each_step=""):
    found = profile_script(paced(TRAINING.format(gpu, each_step)), "--no-lines")
    (device,) = found["devices"]
    return found, device


def unused_pids():
    return (pid for pid in range(2**22, 0, -1) if not psutil.pid_exists(pid))


@pytest.fixture
def two_gpus(load, monkeypatch):
    load("driver")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    add_gpu("GPU-aaaa", 16_000)
    add_gpu("GPU-bbbb", 32_000)


@pytest.fixture
def other_process():
    with started(sys.executable, write_script("input()", "other.py"), "--token=secret", stdin=-1) as process:
        yield process.pid


@pytest.mark.parametrize("driver", ["driver", "old driver"])
def test_a_gpu_is_split_into_the_run_its_context_and_another_process(two_gpus, load, other_process, driver):
    load(driver)
    use_gpu(1, other_process, 4000)
    found, device = train("index=1, gpu=1")
    assert device == {
        "place": "gpu:1",
        "card": {"index": 1, "name": "V100", "uuid": "GPU-bbbb", "certain": True},
        "total_bytes": 32_000 * MIB,
        "room_bytes": (32_000 - 4000 - CONTEXT_MIB) * MIB,
        "peak_allocated_bytes": 1500 * MIB,
        "used_bytes": (4000 + CONTEXT_MIB + 1500) * MIB,
        "reserved_bytes": 1500 * MIB,
        "context_bytes": CONTEXT_MIB * MIB,
        "others_bytes": 4000 * MIB,
        "tenants": [
            {"pid": other_process, "name": f"{psutil.Process(other_process).name()} other.py", "used_bytes": 4000 * MIB}
        ],
    }
    assert (found["verdict"], found["notes"]) == ("stable", [])


@pytest.mark.parametrize("visible", ["1,0", "GPU-bb"])
def test_reordered_devices_lead_to_the_right_gpu(two_gpus, monkeypatch, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    _, device = train("index=0, gpu=1")
    assert (device["place"], device["card"]["uuid"], device["total_bytes"]) == ("gpu:0", "GPU-bbbb", 32_000 * MIB)


def test_the_choice_of_gpu_may_be_made_in_the_program(two_gpus):
    code = "import os; os.environ['CUDA_VISIBLE_DEVICES'] = '1'\n" + paced(TRAINING.format("0, gpu=1", ""))
    (device,) = profile_script(code, "--no-lines")["devices"]
    assert (device["card"]["uuid"], device["context_bytes"]) == ("GPU-bbbb", CONTEXT_MIB * MIB)


def test_among_unlike_gpus_the_one_that_lists_the_run_is_taken(two_gpus):
    add_gpu("GPU-cccc", 80_000, name="H100")
    _, device = train("index=0, gpu=2")
    assert device["card"] == {"index": 2, "name": "H100", "uuid": "GPU-cccc", "certain": True}


def test_a_mig_instance_is_read_through_its_own_handle(two_gpus, monkeypatch):
    add_gpu("MIG-1111", 5000, parent=1)
    add_gpu("MIG-2222", 10_000, parent=1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-2222")
    _, device = train("index=0, gpu=3")
    assert (device["total_bytes"], device["used_bytes"]) == (10_000 * MIB, (1500 + CONTEXT_MIB) * MIB)


def test_under_host_pids_the_run_is_known_by_its_size(two_gpus):
    ours, other = itertools.islice(unused_pids(), 2)
    use_gpu(0, other, 700)
    _, device = train(f"0, gpu=0, pid={ours}")
    assert (device["context_bytes"], device["others_bytes"]) == (CONTEXT_MIB * MIB, 700 * MIB)
    assert device["tenants"] == [{"pid": other, "name": None, "used_bytes": 700 * MIB}]


def test_a_host_pid_is_not_taken_for_the_local_process_of_that_number(two_gpus):
    container = ("unshare", "--map-root-user", "--pid", "--fork", "--mount-proc")
    if execute(*container, "true").returncode:
        pytest.skip("no pid namespace can be made here")
    use_gpu(0, 2, 4000)  # in the container, that is `sleep`
    script = write_script(paced(TRAINING.format("0, gpu=0, pid=54321", "")))
    succeed(*container, "sh", "-c", 'sleep 200 & "$@"', "sh", *PADDLEMEM, "run", "-o", "run", script)
    (device,) = report()["devices"]
    assert (device["context_bytes"], device["others_bytes"], device["used_bytes"]) == (None, None, 5800 * MIB)
    assert [process["name"] for process in device["tenants"]] == [None, None]


def test_what_the_driver_does_not_tell_is_unknown_and_not_zero(two_gpus, other_process):
    use_gpu(0, other_process, 4000, tells_size=False)
    _, device = train("0, gpu=0, tells_size=False")
    assert (device["context_bytes"], device["others_bytes"], device["tenants"][0]["used_bytes"]) == (None, None, None)
    text = succeed(*PADDLEMEM, "report", "run").stdout
    assert "unknown" in next(line for line in text.splitlines() if f"pid {other_process}" in line)
    assert "4.2 GiB" in next(line for line in text.splitlines() if line.startswith("CUDA context and other"))


def test_a_driver_that_lists_no_processes(two_gpus, monkeypatch):
    monkeypatch.setenv("NVML_LISTS_NOTHING", "1")
    _, device = train("0, gpu=0")
    assert (device["tenants"], device["context_bytes"], device["used_bytes"]) == (None, None, 1800 * MIB)


def test_a_gpu_that_vanishes_ends_its_lines_and_not_the_run(two_gpus):
    found, device = train("0, gpu=0", "if step == 40: lose_gpu(0)")
    assert (found["steps"], found["verdict"], device["used_bytes"]) == (60, "stable", 1800 * MIB)
    (note,) = found["notes"]
    assert "stopped answering" in note
    assert "gpu:0" in note


def test_with_no_driver_paddles_own_figures_remain(two_gpus, monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # should this machine have a driver
    found, device = train("0, gpu=0")
    assert (device["peak_allocated_bytes"], device["total_bytes"], device["used_bytes"]) == (1500 * MIB, None, None)
    assert "size and other users are unknown" in found["notes"][0]


def test_a_spike_between_two_samples_is_kept(two_gpus):
    _, device = train("0, gpu=0", "if step == 30: gpu.allocate(9000); gpu.allocate(-9000)")
    assert device["peak_allocated_bytes"] == 10_000 * MIB


def test_a_leak_is_forecast_against_what_other_processes_leave(two_gpus, other_process):
    use_gpu(0, other_process, 6000)
    found, _ = train("0, gpu=0", "gpu.allocate(20)")
    assert found["growth"]["memory"] == "device"
    assert found["growth"]["bytes_per_step"] == pytest.approx(20 * MIB, rel=0.02)
    steps_left = (16_000 - 6000 - CONTEXT_MIB - 1500 - 60 * 20) / 20
    assert found["forecast"]["earliest_step"] * 0.95 <= 60 + steps_left <= found["forecast"]["latest_step"] * 1.05


def test_a_pool_that_grows_alone_is_no_leak(two_gpus):
    found, _ = train("0, gpu=0", "gpu.allocate(500 + 20 * step); gpu.allocate(-500 - 20 * step)")
    assert (found["verdict"], found["suspects"]) == ("stable", [])
    assert "caching or fragmentation" in found["summary"]


@pytest.mark.parametrize(("held_mib", "is_occupied"), [(14_000, True), (4000, False)])
def test_an_occupied_gpu_is_told_before_the_program_starts(two_gpus, other_process, held_mib, is_occupied):
    use_gpu(0, other_process, held_mib)
    script = write_script("import sys; sys.exit('the first line')")
    before, _ = execute(*PADDLEMEM, "run", "-o", "run", script).stderr.split("the first line")
    expected = ["14 GiB of the 16 GiB on GPU 0", f"pid {other_process}", "other.py", "GPU 1 (V100) had 31 GiB free"]
    assert [text in before for text in expected] == [is_occupied] * 4
    assert "secret" not in before + str(report())


@pytest.mark.parametrize(("held_mib", "cause"), [(14_000, "device-occupied"), (1000, "device-oom")])
def test_a_full_gpu_is_put_down_to_whoever_holds_it(two_gpus, other_process, held_mib, cause):
    use_gpu(0, other_process, held_mib)
    error = "raise MemoryError('Out of memory error on GPU 0. Cannot allocate 2.000000MB memory on GPU 0')"
    execute(*PADDLEMEM, "run", "-o", "run", write_script(paced(TRAINING.format("0, 0", f"if step == 40: {error}"))))
    assert report()["ending"]["cause"] == cause


@pytest.mark.gpu
def test_a_real_gpu_is_split_into_the_run_and_another_process(gpu):
    holding = "import paddle; kept = paddle.ones([2**28]); print(flush=True); input()"
    with started(sys.executable, "-c", holding, stdin=-1) as other:
        other.stdout.readline()
        code = paced("kept = paddle.ones([2**27])\nfor _ in range(100): paced_step()")
        (device,) = profile_script(code)["devices"]
    assert device["peak_allocated_bytes"] == pytest.approx(512 * MIB, rel=0.1)
    assert device["reserved_bytes"] + 1024 * MIB < device["used_bytes"] <= device["total_bytes"]
    if device["context_bytes"] is not None:
        assert device["others_bytes"] > 1024 * MIB


def test_a_watched_process_has_its_gpu_and_is_not_listed_as_another(two_gpus, other_process):
    with started(sys.executable, write_script("input()"), stdin=-1) as process:
        use_gpu(1, process.pid, 20_000)
        use_gpu(1, other_process, 4000)
        with started(*PADDLEMEM, "watch", process.pid, "-o", "run") as watch:
            wait_until(Path("run/summary.json").exists)
            watch.terminate()
            text = watch.communicate()[1]
    (device,) = report()["devices"]
    assert (device["place"], device["card"]["uuid"], device["peak_allocated_bytes"]) == ("gpu:1", "GPU-bbbb", None)
    assert device["used_bytes"] - device["others_bytes"] == 20_000 * MIB
    assert [process["pid"] for process in device["tenants"]] == [other_process]
    assert "this run, with CUDA context" in text
    assert "Others already held" not in text
