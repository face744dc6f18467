"""Train a small language model under automatic mixed precision and log its recent perplexity."""

import math
import statistics

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 300
paddle.seed(11)


class Meter:
    def __init__(self, window, values=[]):
        self.window = window
        self.values = values

    def add(self, tensor):
        self.values.extend(tensor.flatten().tolist())

    def mean(self):
        return statistics.fmean(self.values[-self.window :])


def train_epoch(model, optimizer, scaler):
    meter = Meter(window=20_000)
    for _ in range(STEPS // 10):
        tokens = paddle.randint(96, shape=[32, 161])
        with paddle.amp.auto_cast():
            per_token = F.cross_entropy(model(tokens[:, :-1]), tokens[:, 1:], reduction="none")
        scaler.scale(per_token.mean()).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.clear_grad()
        meter.add(per_token)
    return math.exp(meter.mean())


def main():
    model = nn.Sequential(nn.Embedding(96, 64), nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 96))
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    scaler = paddle.amp.GradScaler()
    print("training")
    for epoch in range(10):
        print(f"epoch {epoch} perplexity {train_epoch(model, optimizer, scaler):.1f}")


main()
