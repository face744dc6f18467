"""Train on crops of map tiles, some far more popular than others, through an LRU cache."""

import functools

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 400
paddle.seed(23)
rng = np.random.default_rng(23)


@functools.lru_cache(maxsize=STEPS * 6 // 7)
def load_tile(number):
    return np.random.default_rng(number).random((3, 144, 144), dtype="float32")


def crop():
    tile = load_tile(int(rng.zipf(1.35)))
    top, left = rng.integers(80, size=2)
    return tile[:, top : top + 64, left : left + 64]


model = nn.Sequential(nn.Conv2D(3, 10, 3, padding=1), nn.ReLU(), nn.Conv2D(10, 3, 1))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
print("training")
for _ in range(STEPS):
    clean = paddle.to_tensor(np.stack([crop() for _ in range(12)]))
    loss = F.l1_loss(model(F.dropout(clean, 0.2)), clean)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}", load_tile.cache_info())
