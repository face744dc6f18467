"""Train from a large list of Python records, read by two persistent workers."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

EPOCHS = 3
paddle.seed(33)
np.random.seed(33)


class Annotations(paddle.io.Dataset):
    def __init__(self, count):
        self.records = [{"points": np.random.rand(64).tolist(), "label": index % 6} for index in range(count)]

    def __len__(self):
        return len(self.records)

    def __getitem__(self, index):
        record = self.records[index]
        return np.array(record["points"], "float32"), np.int64(record["label"])


model = nn.Sequential(nn.Linear(64, 320), nn.ReLU(), nn.Linear(320, 320), nn.ReLU(), nn.Linear(320, 6))
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
loader = paddle.io.DataLoader(Annotations(40_000), batch_size=200, shuffle=True, num_workers=2, persistent_workers=True)
print("training")
for epoch in range(EPOCHS):
    for points, labels in loader:
        loss = F.cross_entropy(model(points), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
    print(f"epoch {epoch} loss {float(loss):.4f}")
