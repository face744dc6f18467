"""Train an autoencoder for three passes over a memory-mapped file of vectors."""

import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

WIDTH = 96
ROWS = 48_000
paddle.seed(32)
rng = np.random.default_rng(32)

model = nn.Sequential(nn.Linear(1024, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1024))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "vectors.f32")
    with path.open("wb") as file:
        for _ in range(ROWS // 1000):
            rng.random((1000, 1024), dtype="float32").tofile(file)
    corpus = np.memmap(path, "float32", "r", shape=(ROWS, 1024))
    print("training")
    for epoch in range(3):
        for start in range(0, ROWS, 200):
            x = paddle.to_tensor(np.array(corpus[start : start + 200]))
            loss = F.mse_loss(model(x), x)
            loss.backward()
            optimizer.step()
            optimizer.clear_grad()
        print(f"epoch {epoch} loss {float(loss):.4f}")
