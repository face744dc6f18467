"""One composed log for each signature, with the advice that it must get."""

import os
import shlex
from pathlib import Path

import nbformat
import pytest
from nbformat import v4

import paddlemem
from tests.crashlog.test_logs import GPU_FULL, raised, steps

RAN = steps(30)
SEGFAULT = "FatalError: `Segmentation fault` is detected by the operating system.\n"
NO_CUBLAS = raised("OSError: (External) CUBLAS error(1). [Hint: 'CUBLAS_STATUS_NOT_INITIALIZED'.]")
NO_RAM = "MemoryError: (ResourceExhausted) Fail to alloc memory of 4096 size, error code is 12."
FULL = GPU_FULL.format("1.000000GB", "15.000000GB")
KILL = "[7] [ERROR] Worker (pid:{}) was sent SIGKILL! Perhaps out of memory?\n[9] [INFO] Booting worker with pid: 9\n"
TIMEOUT = "[7] [CRITICAL] WORKER TIMEOUT (pid:{})\n"
ONE_HOT = "Illegal index value, Input(input) value should be greater than or equal to 0, and less than depth [{}]\n"


def stack(*frames):
    return "C++ Traceback (most recent call last):\n" + "".join(f"{n}   {frame}\n" for n, frame in enumerate(frames))


# By name: the log, its cause, and words of its next step.
SIGNATURES = {
    "XPU": (RAN + "Out of memory error on XPU 0. Cannot allocate 1.0GB memory on XPU 0.", "device-oom", "Lower the batch"),
    "NPU": (RAN + "Cannot allocate 1.000000GB in npu:0, available 2.000000MB, total 32GB", "device-oom", "Lower the batch"),
    "GPU before 1.6": (RAN + "F0101 10:00:00 Cannot allocate 1.5GB in GPU 0, available 9.0MB", "device-oom", "Lower"),
    "old pool": ("Expected allocating <= available, but received\nInsufficient GPU memory to allocation.", "device-oom", "FLAGS_fraction"),
    "pinned": (RAN + "Cannot malloc 64 MB pinned memory., available 3 MB", "host-oom", "use_buffer_reader"),
    "pinned by CUDA": (RAN + raised("OSError: CUDA error(2), out of memory. (at /a/pinned_allocator.cc:51)"), "host-oom", "use_buffer_reader"),
    "posix_memalign": ("Expected posix_memalign(&p, alignment, size) == 0, but received posix_memalign(&p, alignment, size):12 != 0:0.", "host-oom", "fewer workers"),
    "cut short on a GPU": ("MemoryError: \n\n" + stack("void phi::ReluKernel<float, phi::GPUContext>(x)"), "device-oom", "nvidia-smi"),
    "cut short on the CPU": ("MemoryError: \n\n" + stack("paddle::memory::allocation::CPUAllocator::AllocateImpl()"), "host-oom", "smaller batch"),
    "a size that no machine has": (GPU_FULL.format("700.000000PB", "1.000000GB"), "other-crash", "dimension negative"),
    "cuBLAS at the first op": (NO_CUBLAS, "other-crash", "Install the build"),
    "cuBLAS later": (RAN + NO_CUBLAS, "device-oom", "lower the batch"),
    "cuDNN in run_check": ("Running verify PaddlePaddle program\nCUDNN_STATUS_ALLOC_FAILED", "other-crash", "Install the build"),
    "cuDNN fails later": (RAN + "CUDNN error(8), CUDNN_STATUS_EXECUTION_FAILED", "other-crash", "smaller batch"),
    "no kernel image": ("CUDA error(209), no kernel image is available for execution", "other-crash", "Install the build"),
    "no cuDNN": (raised("RuntimeError: (PreconditionNotMet) Cannot load cudnn shared library."), "other-crash", "LD_LIBRARY_PATH"),
    "old CPU": ("FatalError: `Illegal instruction` is detected by the operating system.", "other-crash", "AVX"),
    "two zlibs": (stack("inflateReset2") + SEGFAULT, "other-crash", "import pyclipper"),
    "division by zero": ("FatalError: `Erroneous arithmetic operation` is detected by", "other-crash", "dimension of 0"),
    "gunicorn's timeout": (TIMEOUT.format(8) + KILL.format(8), "other-crash", "--timeout"),
    "two of them": (TIMEOUT.format(8) + TIMEOUT.format(5) + KILL.format(8) + KILL.format(5), "other-crash", "--timeout"),
    "a kill after a timeout": (TIMEOUT.format(8) + KILL.format(8) + KILL.format(9), "host-oom", "paddlemem attach"),
    "older gunicorn": ("[7] [WARNING] Worker with pid 8 was terminated due to signal 9", "host-oom", "dmesg"),
    "MPICH": (RAN + "=   KILLED BY SIGNAL: 9 (Killed)", "host-oom", "dmesg"),
    "Slurm": (RAN + "srun: error: node7: task 3: Killed\n", "host-oom", "dmesg"),
    "zsh": (RAN + "zsh: killed     python train.py\n", "host-oom", "dmesg"),
    "exit code -7": (RAN + "LAUNCH INFO Exit code -7\n", "shm-exhausted", "/dev/shm"),
    "one_hot": (RAN + ONE_HOT.format(19) + "CUDA error(719)", "data-error", "number of classes"),
    "one_hot of anchors": (RAN + ONE_HOT.format(8400) + raised("OSError: CUDA error(719)", "assigners/utils.py"), "illegal-device-access", "each box"),
    "recursion in a dataset": (raised("RecursionError: maximum recursion depth exceeded").replace("main", "__getitem__"), "data-error", "label file"),
    "other recursion": (raised("RecursionError: maximum recursion depth exceeded"), "other-crash", "function that repeats"),
    "a worker that is gone": ("reader thread raised an exception\n" + raised("queue.Empty").replace("main", "_get_data"), "host-oom", "fewer workers"),
    "an empty tensor in inference": (stack("paddle::AnalysisPredictor::ZeroCopyRun()") + "Tensor holds no memory.", "other-crash", "clone()"),
    "a warning that a step follows": ("cudaHostAlloc failed.\n" + steps(2) + FULL, "device-oom", "Lower the batch"),
    "a wrapper that says finished": (RAN + raised(f"MemoryError: {FULL}") + "train finished", "device-oom", "Lower"),
    "an evicted pod": (RAN + "The node was low on resource: memory.", "host-oom", "fewer workers"),
    "a kill after served requests": (raised("ValueError: x") + '"POST /a HTTP/1.1" 200\n' * 9 + KILL.format(8), "host-oom", "attach"),
    "another worker's timeout": (TIMEOUT.format(7) + KILL.format(8), "host-oom", "attach"),
    "any failure of cuBLAS in run_check": ("Running verify PaddlePaddle\n" + raised("OSError: CUBLAS error(99)."), "other-crash", "Install the build"),
    "cuDNN after a request": ("ppocr DEBUG: rec_res num : 3\nCUDNN_STATUS_INTERNAL_ERROR", "other-crash", "smaller batch"),
    "a kill after a request": ("ppocr DEBUG: rec_res num : 3\nKilled", "host-oom", "rec_batch_num"),
    "oneDNN under threads": (raised("RuntimeError: could not execute a primitive"), "other-crash", "clone()"),
    "RAM in inference": (raised(NO_RAM, "tools/infer/predict_det.py"), "host-oom", "Next: Use a smaller batch and smaller inputs"),
}  # fmt: skip


@pytest.mark.parametrize("name", SIGNATURES)
def test_each_signature_has_its_cause_and_its_own_next_step(name):
    log, cause, advice = SIGNATURES[name]
    found = paddlemem.diagnose(log + "\n")
    assert found.cause == cause
    assert advice in found.to_dict()["next"]


@pytest.mark.parametrize(
    ("log", "setting"),
    [
        (f"ppocr INFO: start\n{RAN}{FULL}", "-o Train.loader.batch_size_per_card=N"),
        (f"ppdet.engine INFO: start\n{RAN}Killed", "-o worker_num=N TrainReader.batch_size=N"),
        (f"ppcls INFO: start\n{RAN}{FULL}", "-o DataLoader.Train.sampler.batch_size=N"),
        (f"ppcls INFO: start\n{RAN}Bus error", "-o DataLoader.Train.loader.use_shared_memory=False"),
        (RAN + raised(f"MemoryError: {FULL}", "paddleseg/core/train.py"), "--batch_size N"),
        (
            RAN + raised(f"MemoryError: {FULL}", "paddlenlp/trainer/trainer.py").replace("main", "evaluate"),
            "--per_device_eval_batch_size N --eval_accumulation_steps 1",
        ),
        (raised(NO_RAM, "paddleocr/tools/infer/predict_rec.py"), "PaddleOCR(rec_batch_num=1, det_limit_side_len=736)"),
    ],
)
def test_a_suite_that_the_log_shows_gets_its_own_setting(log, setting):
    assert setting in paddlemem.diagnose(log + "\n").to_dict()["next"].splitlines()


@pytest.mark.parametrize(
    ("start", "line"),
    [
        ("ada@box:~$ python -u tools/train.py -c a.yml 2>&1 | tee log", "paddlemem run -- python -u tools/train.py -c a.yml"),
        ("$ FLAGS_x=1 python3 -m paddle.distributed.launch t.py", "paddlemem run -- env FLAGS_x=1 python3 -m paddle.distributed.launch t.py"),
        ("$ python t.py '$(reboot)'; reboot", shlex.join(["paddlemem", "run", "--", "python", "t.py", "$(reboot)"])),
        ("status failed cmd ['python', '-u', 't.py', '--n', '2'] code 1", "paddlemem run -- python -m paddle.distributed.launch t.py --n 2"),
        ('  File "my job.py", line 3, in <module>', "paddlemem run -- python 'my job.py'"),
        ("!python t.py \\\n  -o ~/out", "paddlemem run -- python t.py -o ~/out"),
        ("$ python t.py -c ${CONFIG}", "paddlemem run -- python YOUR_SCRIPT.py"),
        ("LAUNCH INFO devices: 2,3\ncmd ['python', 't.py']", "paddlemem run -- python -m paddle.distributed.launch --devices=2,3 t.py"),
        ("Cell In[4], line 2", "%%paddlemem"),
    ],
)  # fmt: skip
def test_a_memory_error_ends_with_the_line_that_would_profile_the_next_run(start, line):
    assert str(paddlemem.diagnose(f"{start}\n{RAN}{FULL}\n$ python clean.py\n")).splitlines()[-1].strip() == line
    assert "paddlemem run" not in str(paddlemem.diagnose(f"{start}\n{RAN}{SEGFAULT}"))


@pytest.mark.parametrize(
    "error",
    [
        "E0702 10:00:04.1 77 engine.cc:12] the engine gave up",
        "gave up on page 16: SomeNewError: the tensor is unwell",
        "error: the licence has expired",
        "Segment upload failed with status 3",
        "模型加载失败",
        "python: error while loading shared libraries: libx.so",
        "[WARN] the runtime is Out of memory",
        "terminate: Assertion x > 0",
    ],
)
def test_an_error_that_no_rule_knows_is_quoted_and_never_called_no_crash(error):
    for log in (f"{error}\nerror: a later one\n", f"{RAN}{error}\n{steps(32, first=31)}"):
        found = paddlemem.diagnose(log)
        assert (found.cause, found.certain, found.to_dict()["evidence"][0]["text"]) == ("other-crash", False, error)
        assert "[Not recognised]" in str(found)
    survived = paddlemem.diagnose(f"{error}\n{RAN}").to_dict()
    assert (survived["cause"], survived["evidence"][0]["text"]) == ("none", error)


@pytest.mark.parametrize(
    "line", ["id2label: {0: '正常', 1: '异常'}", "INFO: ('支付失败', 0.98)", "[ERROR] Worker (pid:8) was sent SIGTERM!"]
)
def test_a_label_or_a_reload_is_no_error(line):
    assert paddlemem.diagnose(f"{RAN}{line}\n").cause == "none"


def test_no_crash_is_certain_only_if_the_log_shows_the_end():
    assert [paddlemem.diagnose(RAN + end).certain for end in ("", "Training finished\n")] == [False, True]


def test_a_byte_that_is_no_text_does_not_hide_the_log():
    Path("a.log").write_bytes(b"\xff\nKilled\n\n")
    assert paddlemem.diagnose(Path("a.log")).cause == "host-oom"


@pytest.mark.parametrize("earlier", [raised("KeyboardInterrupt"), raised("NameError: x"), RAN + "epoch done"])
def test_what_an_earlier_cell_printed_is_not_part_of_the_last_failure(earlier):
    cells = [v4.new_code_cell(outputs=[v4.new_output("stream", text=text)]) for text in (earlier, "Killed\n")]
    nbformat.write(v4.new_notebook(cells=cells), "saved.ipynb")
    assert paddlemem.diagnose(Path("saved.ipynb")).cause == "host-oom"


def test_of_a_notebook_only_what_it_printed_and_raised_is_read():
    def diagnosed(*outputs):
        cells = [v4.new_markdown_cell(FULL), v4.new_code_cell(f"print({FULL!r})", outputs=list(outputs))]
        nbformat.write(v4.new_notebook(cells=cells), "saved.ipynb")
        return paddlemem.diagnose(Path("saved.ipynb"))

    printed = v4.new_output("stream", text=RAN)
    assert diagnosed(printed).cause == "none"
    trace = ["\x1b[0;31mMemoryError\x1b[0m   Traceback (most recent call last)", "Cell In[2], line 5", NO_RAM]
    found = diagnosed(printed, v4.new_output("error", ename="MemoryError", evalue="", traceback=trace))
    assert (found.cause, found.facts["last_step"], found.facts["line"]) == ("host-oom", 30, 5)


def test_a_jobs_folder_gives_what_its_failed_ranks_log_gives():
    files = {
        "log/workerlog.0": RAN,
        "log/workerlog.1": RAN + FULL,
        "output/vdlrecords.1.log": "\x01" * 99,
        "a.py": "Killed",
        "last_year.log": NO_RAM,
    }
    for name, text in files.items():
        Path("job", name).parent.mkdir(parents=True, exist_ok=True)
        Path("job", name).write_text(text)
    os.utime("job/last_year.log", (0, 0))
    whole, alone = (paddlemem.diagnose(Path(path)).to_dict() for path in ("job", "job/log/workerlog.1"))
    assert whole == {**alone, "log": "log/workerlog.1"}
