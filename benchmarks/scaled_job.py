"""The job of `benchmarks.scale`. It leaks 2 MB a second, and rests between steps as if a device were at work."""

import os
import subprocess
import sys
import time


def launch(count, workers, seconds):
    environments = [
        {**os.environ, "PADDLE_TRAINER_ID": str(n), "PADDLE_TRAINERS_NUM": str(count)} for n in range(count)
    ]
    command = [sys.executable, __file__, "workers", str(workers), str(seconds)]
    ranks = [subprocess.Popen(command, env=env) for env in environments]
    return max(abs(rank.wait()) for rank in ranks)


def train(seconds, workers=0, objects=0, layers=2):
    import numpy as np
    import paddle

    class Rows(paddle.io.Dataset):
        def __init__(self):
            self.rows = [{"id": f"row-{n}", "score": n / 7, "box": [n + 0.5]} for n in range(objects // 5)]

        def __len__(self):
            return 10**5

        def __getitem__(self, index):
            return np.ones(32, "float32")

    model = paddle.nn.Sequential(*(paddle.nn.Linear(32, 32) for _ in range(layers)))
    optimizer = paddle.optimizer.SGD(1e-9, parameters=model.parameters())
    kept, started = [], None
    for batch in paddle.io.DataLoader(Rows(), batch_size=8, num_workers=workers):
        model(batch).mean().backward()
        optimizer.step()
        optimizer.clear_grad()
        started = started or time.monotonic()
        while len(kept) < 20 * (time.monotonic() - started):
            kept.append(os.urandom(100) * 1000)
        time.sleep(0.05)
        if time.monotonic() - started > seconds:
            break


if __name__ == "__main__":
    what, size, seconds = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
    workers = {"ranks": 0, "loading ranks": 8}.get(what)
    sys.exit(train(seconds, **{what: size}) if workers is None else launch(size, workers, seconds))
