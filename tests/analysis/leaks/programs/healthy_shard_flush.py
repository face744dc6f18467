import io
import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(113)


class ShardWriter:
    def __init__(self, folder, shard_bytes):
        self.folder = Path(folder)
        self.shard_bytes = shard_bytes
        self.pending = io.BytesIO()
        self.shards = 0

    def write(self, array):
        np.save(self.pending, array)
        if self.pending.tell() >= self.shard_bytes:
            self.flush()

    def flush(self):
        (self.folder / f"logits-{self.shards:03d}.bin").write_bytes(self.pending.getbuffer())
        self.pending = io.BytesIO()
        self.shards += 1


teacher = nn.Sequential(nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1000))
opt = paddle.optimizer.Adam(1e-3, parameters=teacher.parameters())

with tempfile.TemporaryDirectory() as folder:
    writer = ShardWriter(folder, shard_bytes=64 * 2**20)
    for step in range(390):
        x = paddle.randn([128, 128])
        logits = teacher(x)
        loss = F.cross_entropy(logits, x.argmax(axis=1))
        loss.backward()
        opt.step()
        opt.clear_grad()
        writer.write(logits.numpy())
        if step % 20 == 0:
            print(f"step {step} loss {float(loss):.4f} shards {writer.shards}")
    writer.flush()
