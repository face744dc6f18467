import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F
from paddle.io import DataLoader, Dataset

paddle.seed(11)


class PatchDataset(Dataset):
    def __len__(self):
        return 16

    def __getitem__(self, index):
        return np.random.default_rng(index).random((3, 40, 40), dtype=np.float32), np.int64(index % 4)


model = nn.Sequential(nn.Conv2D(3, 16, 3), nn.ReLU(), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(16, 4))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
loader = DataLoader(PatchDataset(), batch_size=8, shuffle=True)

for step in range(120):
    for images, labels in loader:
        loss = F.cross_entropy(model(images), labels)
        loss.backward()
        opt.step()
        opt.clear_grad()
    if step % 5 == 0:
        print(f"step {step} loss {float(loss):.4f}")
