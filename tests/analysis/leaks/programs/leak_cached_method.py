import functools
import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(112)


class Clip:
    def __init__(self, number):
        self.samples = np.random.default_rng(number).random(140_000, dtype=np.float32)  # leak 1: allocates

    @functools.cache  # noqa: B019  # leak 1: keeps
    def statistics(self):  # leak 1: keeps
        return float(self.samples.mean()), float(self.samples.std())

    def window(self):
        mean, std = self.statistics()  # leak 1: keeps
        return (self.samples[:1024].reshape(16, 64) - mean) / std


model = nn.Sequential(nn.Linear(64, 16), nn.ReLU(), nn.Linear(16, 2))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

for step in range(250):
    x = paddle.to_tensor(Clip(step).window())
    loss = F.cross_entropy(model(x), paddle.randint(0, 2, [16]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
