import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(16)


class PixelAccuracy:
    def __init__(self):
        self.scores = []
        self.hits = 0
        self.pixels = 0

    def reset(self):
        self.hits = 0
        self.pixels = 0

    def update(self, logits, mask):
        scores = logits.numpy()  # leak 1: allocates
        self.scores.append(scores)  # leak 1: keeps
        self.hits += int((scores.argmax(axis=1) == mask.numpy()).sum())
        self.pixels += int(np.prod(mask.shape))


def evaluate(model, metric):
    model.eval()
    metric.reset()
    with paddle.no_grad():
        for _ in range(8):
            images = paddle.rand([4, 3, 96, 96])
            logits = model(images)
            metric.update(logits, (images[:, 0] * 8).astype("int64"))
    model.train()
    return metric.hits / metric.pixels


model = nn.Sequential(nn.Conv2D(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2D(8, 8, 1))
opt = paddle.optimizer.Adam(5e-3, parameters=model.parameters())
metric = PixelAccuracy()

for step in range(300):
    images = paddle.rand([4, 3, 32, 32])
    loss = F.cross_entropy(model(images), (images[:, 0] * 8).astype("int64"), axis=1)
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
    if step % 25 == 24:
        print(f"eval pixel accuracy {evaluate(model, metric):.3f}")
