"""Extract features with a frozen backbone, then train a linear probe on them."""

import paddle
import paddle.nn.functional as F
from paddle import nn

EPOCHS = 40
BATCHES = 220
paddle.seed(37)

backbone = nn.Sequential(nn.Conv2D(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2D(16, 16, 3, 2, 1), nn.Flatten())
backbone.eval()
features = []
print("extracting")
with paddle.no_grad():
    for _ in range(BATCHES):
        images = paddle.rand([32, 3, 32, 32])
        features.append((backbone(images), images.mean([2, 3]).argmax(1)))

probe = nn.Linear(4096, 3)
optimizer = paddle.optimizer.SGD(0.01, parameters=probe.parameters())
for epoch in range(EPOCHS):
    for index in paddle.randperm(BATCHES).tolist():
        x, y = features[index]
        loss = F.cross_entropy(probe(x), y)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    print(f"epoch {epoch} loss {float(loss):.4f}")
