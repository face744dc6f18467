import random

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from PIL import Image

paddle.seed(105)
random.seed(105)


def remember(store, key, build):
    if key not in store:
        store[key] = build()  # leak 1: keeps
    return store[key]


def make_augmenter(photos):
    rotated = {}

    def augment(index):
        angle = random.uniform(-30, 30)
        image = remember(rotated, (index, angle), lambda: photos[index].rotate(angle))  # leak 1: allocates
        return np.asarray(image.resize((32, 32)), dtype="float32").transpose(2, 0, 1) / 255

    return augment


rng = np.random.default_rng(105)
augment = make_augmenter([Image.fromarray(rng.integers(0, 256, (160, 160, 3), dtype="uint8")) for _ in range(10)])
model = nn.Sequential(nn.Conv2D(3, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2D(4), nn.Flatten(), nn.Linear(2048, 10))
opt = paddle.optimizer.Momentum(0.01, parameters=model.parameters())

for step in range(340):
    labels = random.sample(range(10), 4)
    images = paddle.to_tensor(np.stack([augment(index) for index in labels]))
    loss = F.cross_entropy(model(images), paddle.to_tensor(labels))
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 20 == 0:
        print(f"step {step} loss {float(loss):.4f}")
