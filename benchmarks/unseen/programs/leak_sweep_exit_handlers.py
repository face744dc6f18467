"""Search learning rates at random; each trial reports itself if the program ends before it does."""

import atexit

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

TRIALS = 24
paddle.seed(12)
rng = np.random.default_rng(12)


class Trial:
    def __init__(self, rate):
        self.rate = rate
        self.finished = False
        self.net = nn.Sequential(nn.Linear(512, 768), nn.ReLU(), nn.Linear(768, 10))
        self.optimizer = paddle.optimizer.Adam(rate, parameters=self.net.parameters())
        atexit.register(self.report_if_cut_short)

    def report_if_cut_short(self):
        if not self.finished:
            print(f"interrupted at rate {self.rate:.2g}")

    def run(self):
        for _ in range(22):
            x = paddle.randn([128, 512])
            loss = F.cross_entropy(self.net(x), x[:, :10].argmax(1))
            loss.backward()
            self.optimizer.step()
            self.optimizer.clear_grad()
        self.finished = True
        return float(loss)


results = {}
print("searching")
for _ in range(TRIALS):
    rate = float(10 ** rng.uniform(-4, -2))
    results[rate] = Trial(rate).run()
print(f"best rate {min(results, key=results.get):.2g}")
