"""Train on spectrograms that a download thread fetches ahead of the model."""

import queue
import threading

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 400
paddle.seed(31)


def download(ready, consumed):
    rng = np.random.default_rng(31)
    while True:
        consumed.acquire()
        for _ in range(rng.integers(1, 3)):
            ready.put(rng.random((16, 80, 200), dtype="float32"))


model = nn.Sequential(nn.Conv1D(80, 96, 5), nn.ReLU(), nn.AdaptiveAvgPool1D(1), nn.Flatten(), nn.Linear(96, 8))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
ready, consumed = queue.Queue(maxsize=STEPS // 4), threading.Semaphore(1)
threading.Thread(target=download, args=(ready, consumed), daemon=True).start()
print("training")
for _ in range(STEPS):
    clips = paddle.to_tensor(ready.get())
    consumed.release()
    loss = F.cross_entropy(model(clips), clips[:, :8].mean(2).argmax(1))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
