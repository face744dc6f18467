"""What the hooks cost in a settled loop, and how right a forecast is.

python -m benchmarks.long_runs [hooks | forecast ...]
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import paddlemem
from benchmarks.running import MB, MINUTE_S, PADDLEMEM_RUN, TRAINING, ran
from paddlemem.core.run.folder import RunFolder
from paddlemem.core.run.reader import read_run

FORECAST_LEAKS = {
    "by the steps": "seconds=900, most_steps=9600, after_step=lambda: kept.append(b'x' * 250_000)",
    "by the clock": "seconds=240, leak_mb_per_s=10",
}


def hooks(pairs: int = 300) -> None:
    """Takes the hooks off and puts them back every 50 steps, which cancels the machine's drift."""
    import paddle

    from benchmarks.training import mlp, train

    (model, _), adam = mlp(), paddle.optimizer.Adam
    optimizer = adam(1e-5, parameters=model.parameters())
    places = [(paddle.base.core.eager, "run_backward"), (adam, "step"), (paddle.optimizer.Optimizer, "_apply_optimize")]

    def block_s(functions) -> float:
        for (owner, name), function in zip(places, functions, strict=True):
            setattr(owner, name, function)
        started = time.perf_counter()
        for _ in range(50):
            (model(paddle.randn([32, 256])) - 1).square().mean().backward()
            optimizer.step()
            optimizer.clear_grad()
        return (time.perf_counter() - started) / 50

    bare = [getattr(*place) for place in places]
    with tempfile.TemporaryDirectory() as folder, paddlemem.profile(Path(folder, "run"), view="none"):
        train("mlp", MINUTE_S)
        hooked = [getattr(*place) for place in places]
        times_s = [(block_s(bare), block_s(hooked)) for _ in range(pairs)]
    added_s = [with_s - without_s for without_s, with_s in times_s]
    step_s, error_s = statistics.mean(s for s, _ in times_s), statistics.stdev(added_s) / pairs**0.5
    print(f"hooks: {statistics.mean(added_s) * 1e6:.0f} ± {error_s * 1e6:.0f} µs of a step of {step_s * 1e6:.0f} µs")


def forecast(limit_mb: int = 2400) -> None:
    """The steps wait 20 ms, as for a device. One leak goes by the steps, and one by the clock."""
    for kind, leak in FORECAST_LEAKS.items():
        seen = []

        def catch_forecast(folder: Path, seen: list = seen) -> None:
            if not seen and (folder / "output/run/run.json").exists():
                found = paddlemem.load(folder / "output/run").to_dict()
                if found["growth"] and found["growth"]["grown_bytes"] >= (limit_mb * MB - found["peak_bytes"]) / 3:
                    seen.append(found)

        with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
            print(f"import sys; sys.path.append({str(TRAINING.parent)!r})", file=script)
            print(f"from training import kept, train\ntrain('mlp', rest_s=0.02, {leak})", file=script, flush=True)
            with ran(*PADDLEMEM_RUN, "--limit", limit_mb * MB, script.name, each_poll=catch_forecast) as profiled:
                samples = read_run(RunFolder.open(profiled.folder / "output/run")).samples
        at_s, low_s, high_s = seen[0]["duration_s"], *(seen[0]["forecast"][end] for end in ("earliest_s", "latest_s"))
        left_s = next(sample.at_s for sample in samples if not sample.available_bytes) - at_s
        print(f"a leak {kind}, at {at_s:.0f} s: {low_s:.0f} to {high_s:.0f} s left; there were {left_s:.0f} s")
        print(f"  the middle is off by {(low_s + high_s) / 2 / left_s - 1:+.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (hooks, forecast)}
    for name in sys.argv[1:] or parts:
        parts[name]()
