"""Predict the angle of rotated pictures, loading them in persistent workers."""

import random

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn
from PIL import Image

EPOCHS = 4
paddle.seed(8)
np.random.seed(8)


class Rotated(paddle.io.Dataset):
    def __init__(self, count):
        self.sources = np.random.randint(256, size=(count, 16, 16, 3), dtype="uint8")
        self.rendered = {}

    def __len__(self):
        return len(self.sources)

    def render(self, index, angle):
        if (index, angle) not in self.rendered:
            picture = Image.fromarray(self.sources[index]).resize((112, 112))
            self.rendered[index, angle] = picture.rotate(angle, Image.Resampling.BILINEAR)
        return self.rendered[index, angle]

    def __getitem__(self, index):
        angle = random.uniform(-30, 30)
        pixels = np.asarray(self.render(index, angle), dtype="float32")
        return pixels.transpose(2, 0, 1) / 255, np.float32([angle / 30])


model = nn.Sequential(nn.Conv2D(3, 32, 5, 3), nn.ReLU(), nn.Conv2D(32, 16, 3, 3), nn.Flatten(), nn.Linear(2304, 1))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
loader = paddle.io.DataLoader(
    Rotated(512), batch_size=16, shuffle=True, num_workers=1, persistent_workers=True, worker_init_fn=random.seed
)
print("training")
for _ in range(EPOCHS):
    for images, angles in loader:
        loss = F.smooth_l1_loss(model(images), angles)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
