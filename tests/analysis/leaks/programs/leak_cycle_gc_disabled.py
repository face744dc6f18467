import gc

import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(14)


class Batch:
    def __init__(self, size):
        self.features = paddle.randn([size, 1024])  # leak 1: allocates
        self.labels = paddle.randint(0, 8, [size])
        self.meter = Meter(self)  # leak 1: keeps


class Meter:
    def __init__(self, batch):
        self.batch = batch  # leak 1: keeps

    def accuracy(self, logits):
        return float((logits.argmax(axis=1) == self.batch.labels).astype("float32").mean())


model = nn.Sequential(nn.Linear(1024, 128), nn.ReLU(), nn.Linear(128, 8))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

gc.disable()  # leak 1: keeps
for step in range(260):
    batch = Batch(160)
    logits = model(batch.features)
    loss = F.cross_entropy(logits, batch.labels)
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f} acc {batch.meter.accuracy(logits):.3f}")
gc.enable()
