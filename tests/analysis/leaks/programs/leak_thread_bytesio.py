import io
import queue
import threading
import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(110)


class SummaryWriter(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.pending = queue.Queue(maxsize=8)
        self.stream = io.BytesIO()

    def run(self):
        while (image := self.pending.get()) is not None:
            self.stream.write(image.tobytes())  # leak 1: allocates and keeps
            self.stream.flush()

    def close(self):
        self.pending.put(None)
        self.join()


model = nn.Sequential(nn.Linear(32, 8), nn.ReLU(), nn.Linear(8, 32))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
writer = SummaryWriter()
writer.start()

for step in range(260):
    x = paddle.rand([32, 32])
    output = model(x)
    loss = F.mse_loss(output, x)
    loss.backward()
    opt.step()
    opt.clear_grad()
    writer.pending.put(np.kron(output.numpy(), np.ones((12, 12), dtype=np.float32)))
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
writer.close()
