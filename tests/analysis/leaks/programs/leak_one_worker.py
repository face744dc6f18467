import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F
from paddle.io import DataLoader, IterableDataset, get_worker_info

paddle.seed(108)


class ShardedRecords(IterableDataset):
    def __init__(self, per_shard):
        self.per_shard = per_shard
        self.rejected = []

    def read(self, shard, index):
        raw = np.full(100_000, index % 7, dtype=np.float32)  # leak 1: allocates
        if shard == 1 and index % 3 == 0:
            raw[5] = np.nan
        return raw

    def __iter__(self):
        shard = get_worker_info().id
        for index in range(self.per_shard):
            raw = self.read(shard, index)
            if np.isnan(raw[:32]).any():
                self.rejected.append((index, raw))  # leak 1: keeps
            yield np.nan_to_num(raw[:32]), np.int64(index % 7)


model = nn.Sequential(nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 7))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
loader = DataLoader(ShardedRecords(8 * 130), batch_size=8, num_workers=2)

for step, (x, y) in enumerate(loader):
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    opt.step()
    opt.clear_grad()
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
