import random

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F
from paddle.io import DataLoader, Dataset

paddle.seed(6)


class RandomMixup:
    def __init__(self):
        self.partners = []

    def __call__(self, image):
        self.partners = [*self.partners[-3:], image.copy()]
        other = random.choice(self.partners)
        return 0.8 * image + 0.2 * other


class TileDataset(Dataset):
    def __init__(self, size, transform):
        self.size = size
        self.transform = transform

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        image = np.random.default_rng(index).random((3, 96, 96), dtype=np.float32)
        image = self.transform(image)
        return np.ascontiguousarray(image[:, ::3, ::3]), np.int64(index % 4)


model = nn.Sequential(nn.Conv2D(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 4))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
loader = DataLoader(TileDataset(8 * 300, RandomMixup()), batch_size=8, num_workers=2)

for step, (images, labels) in enumerate(loader):
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
