import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(107)
STEPS = 250
COOLDOWN = 25


class Results:
    def __init__(self, width):
        self.table = np.empty((0, width), dtype=np.float32)

    def add_rows(self, rows):
        self.table = np.concatenate([self.table, rows])  # leak 1: allocates and keeps


def mine(results, features):
    results.add_rows(np.repeat(features.numpy(), 96, axis=1))


backbone = nn.Linear(20, 32)
head = nn.Linear(32, 5)
opt = paddle.optimizer.Adam(1e-3, parameters=backbone.parameters() + head.parameters())
results = Results(32 * 96)

for step in range(STEPS):
    x = paddle.randn([64, 20])
    features = backbone(x)
    loss = F.cross_entropy(head(features), paddle.argmax(x[:, :5], axis=1))
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step < STEPS - COOLDOWN:
        mine(results, features[:24])
    time.sleep(0.014)
    if step % 10 == 9:
        print(f"step {step} loss {float(loss):.4f}")
