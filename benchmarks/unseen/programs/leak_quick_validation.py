"""Train a classifier and check it on the first few validation batches now and then."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

EPOCHS = 7
paddle.seed(5)
np.random.seed(5)


class Pictures(paddle.io.Dataset):
    def __init__(self, count):
        self.pixels = np.random.randint(256, size=(count, 3, 64, 64), dtype="uint8")

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        return self.pixels[index].astype("float32") / 255, np.int64(index % 10)


@paddle.no_grad()
def quick_check(model, loader):
    losses = []
    for images, labels in loader:
        losses.append(float(F.cross_entropy(model(images), labels)))
        if len(losses) == 2:
            break
    return np.mean(losses)


model = nn.Sequential(
    nn.Conv2D(3, 24, 5, stride=2), nn.ReLU(), nn.Conv2D(24, 16, 3, stride=2), nn.Flatten(), nn.Linear(3136, 10)
)
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
train_loader = paddle.io.DataLoader(Pictures(960), batch_size=32, shuffle=True)
val_loader = paddle.io.DataLoader(Pictures(640), batch_size=32)
print("training")
for _ in range(EPOCHS):
    for step, (images, labels) in enumerate(train_loader):
        F.cross_entropy(model(images), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
        if step % 15 == 14:
            val_loss = quick_check(model, val_loader)
print(f"validation loss {val_loss:.4f}")
