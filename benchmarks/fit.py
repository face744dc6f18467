"""Applies each change that paddlemem proposes, and compares the peak that it estimated with the one measured.

python -m benchmarks.fit [--seg PYTHON] [NET...]

PYTHON has paddlemem and PaddleSeg, like the one that `benchmarks.suites` leaves. On the simulated device, each
change that is said to fit in four fifths of the first run's peak is also run on a device of just that size.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from tests.device.building import HERE, build_simulated_device
from tests.support import MIB, execute, succeed, use_test_settings

SEG = Path(__file__).with_name("suites") / "seg_fit.py"
# The batch, and the modes besides eager.
NETS = {
    "conv_net": (48, ("compiled", "static", "evaluating")),
    "transformer": (32, ("evaluating",)),
    "seg": (8, ("workers",)),
}
SMALLER_SHARE = 0.8


def compare(python: str, net: str, place: str, mode: str, folder: Path) -> None:
    program = [SEG if net == "seg" else HERE / "nets.py", net, place, NETS[net][0], mode]

    def profiled(name: str, *change: str) -> tuple[str, str]:
        run = folder / f"{net}-{place}-{mode}-{name}"
        return str(run), succeed(python, "-m", "paddlemem", "run", "-o", run, *program, *change).stdout

    def found(run: str, *flags: object) -> dict:
        return json.loads(succeed(sys.executable, "-m", "paddlemem", "report", run, "--json", *flags).stdout)

    run, _ = profiled("before")
    counted, traced = int(succeed(python, *program).stdout.split()[-1]), found(run)["step_peaks"][0]["allocated_bytes"]
    print(
        f"{net} | {place} | {mode} | as it is | {traced / MIB:.1f} | {counted / MIB:.1f} | {traced / counted - 1:+.1%}"
    )
    smaller_mib = int(SMALLER_SHARE * counted / MIB)
    for change in found(run, *["--fit", f"{smaller_mib}M"] * (place == "sim"))["fit"]["changes"]:
        kind, estimate = change["kind"], change["peak_bytes"]
        if mode in ("evaluating", "workers") and kind not in ("no_grad", "workers"):
            continue
        done = execute(python, *program, json.dumps(change))
        if done.returncode:
            print(f"{net} | {place} | {mode} | {kind} | cannot run here: {done.stderr.strip().splitlines()[-1][:150]}")
            continue
        real = int(done.stdout.split()[-1])
        if mode in ("compiled", "static"):  # Paddle's peak counter is wrong where several threads allocate
            real = found(profiled(kind, json.dumps(change))[0])["step_peaks"][0]["allocated_bytes"]
        if kind == "workers":
            real = found(profiled(kind, json.dumps(change))[0])["peak_bytes"]
        on_smaller = ""
        if change["fits"] and place == "sim":
            environment = {**os.environ, "SIM_DEVICE_MIB": str(smaller_mib)}
            has_failed = execute(python, *program, json.dumps(change), env=environment).returncode
            on_smaller = "said to fit, and FAILED" if has_failed else "said to fit, and did"
        cells = [
            f"{kind} {change['count'] or ''}",
            f"{estimate / MIB:.1f}",
            f"{real / MIB:.1f}",
            f"{estimate / real - 1:+.1%}",
        ]
        print(net, place, mode, *cells, on_smaller, sep=" | ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nets", nargs="*", metavar="NET")
    parser.add_argument("--seg", metavar="PYTHON")
    arguments = parser.parse_args()
    use_test_settings()
    with tempfile.TemporaryDirectory() as folder:
        for place in ("cpu", "sim"):
            if place == "sim":
                os.environ.update(build_simulated_device(folder), SIM_DEVICE_MIB="2048")
            for net in arguments.nets or [net for net in NETS if net != "seg" or arguments.seg]:
                for mode in ("eager", *NETS[net][1]) if place == "cpu" else ("eager",):
                    compare(arguments.seg if net == "seg" else sys.executable, net, place, mode, Path(folder))


if __name__ == "__main__":
    main()
