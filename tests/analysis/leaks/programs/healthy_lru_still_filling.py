import functools
import random

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(111)
random.seed(111)


# The run ends before the cache is full; it can never pass 192 MiB.
@functools.lru_cache(maxsize=512)
def load_tile(row, column):
    return np.random.default_rng([row, column]).random((6, 128, 128), dtype=np.float32)


model = nn.Sequential(nn.Conv2D(5, 8, 3, padding=1), nn.ReLU(), nn.Conv2D(8, 1, 1))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

for step in range(300):
    tile = paddle.to_tensor(load_tile(random.randrange(400), random.randrange(400))[None])
    loss = F.l1_loss(model(tile[:, :5]), tile[:, 5:])
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 20 == 0:
        print(f"step {step} loss {float(loss):.4f} cached {load_tile.cache_info().currsize}")
