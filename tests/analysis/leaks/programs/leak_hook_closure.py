import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(102)
rng = np.random.default_rng(102)
BUCKETS = 80_000


class BagOfWords(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(64, 8)
        self.out = nn.Linear(8, 3)

    def forward(self, ids):
        return self.out(self.embed(ids % 64).mean(axis=1))


def damp_frequent(model, tokens):
    counts = np.bincount(tokens.ravel(), minlength=BUCKETS) + 1.0  # leak 1: allocates
    first = int(tokens[0, 0])

    def scale_rare(grad):
        return grad * 0.5 if counts[first] > 50 else grad

    model.embed.weight.register_hook(scale_rare)  # leak 1: keeps


model = BagOfWords()
opt = paddle.optimizer.Adam(1e-2, parameters=model.parameters())

for step in range(220):
    tokens = rng.integers(0, BUCKETS, (16, 40))
    damp_frequent(model, tokens)
    loss = F.cross_entropy(model(paddle.to_tensor(tokens)), paddle.to_tensor(tokens[:, 0] % 3))
    loss.backward()
    opt.step()
    opt.clear_grad()
    time.sleep(0.022)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
