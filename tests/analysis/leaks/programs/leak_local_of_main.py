import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F


def main():
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))
    opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
    hard_examples = {}
    for step in range(600):
        x = paddle.randn([128, 256])
        losses = F.cross_entropy(model(x), paddle.argmax(x[:, :10], axis=1), reduction="none")
        losses.mean().backward()
        opt.step()
        opt.clear_grad()
        hard_examples.setdefault(step % 7, []).append(x.numpy())  # leak 1: keeps, allocates
    print("largest loss", float(np.max(losses.numpy())))


main()
