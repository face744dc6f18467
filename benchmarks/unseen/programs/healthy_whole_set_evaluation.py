"""Train a segmenter, and score it on all validation pixels at once after each epoch."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

EPOCHS = 6
paddle.seed(28)


def batch():
    images = paddle.rand([8, 3, 64, 64])
    return images, (images[:, 0] * 11.99).astype("int64")


@paddle.no_grad()
def evaluate(model):
    model.eval()
    probabilities, truths = [], []
    for _ in range(50):
        images, masks = batch()
        probabilities.append(F.softmax(model(images), axis=1).numpy())
        truths.append(masks.numpy())
    model.train()
    return float((np.concatenate(probabilities).argmax(1) == np.concatenate(truths)).mean())


model = nn.Sequential(nn.Conv2D(3, 16, 3, padding=1), nn.BatchNorm2D(16), nn.ReLU(), nn.Conv2D(16, 12, 1))
optimizer = paddle.optimizer.Adam(0.01, parameters=model.parameters())
history = []
print("training")
for epoch in range(EPOCHS):
    for _ in range(25):
        images, masks = batch()
        loss = F.cross_entropy(model(images).transpose([0, 2, 3, 1]), masks)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        history.append({"epoch": epoch, "loss": float(loss)})
    print(f"epoch {epoch} pixel accuracy {evaluate(model):.3f}")
