import mmap
import time

import numpy as np
import paddle

table = np.zeros(2**27)
model = paddle.nn.Linear(64, 64)
opt = paddle.optimizer.SGD(0.01, parameters=model.parameters())

buffers = []
for _ in range(200):
    model(paddle.randn([8, 64])).mean().backward()
    opt.step()
    opt.clear_grad()
    buffer = mmap.mmap(-1, 2**20, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)  # leak 1: allocates
    buffer.write(b"x" * 2**20)
    buffers.append(buffer)  # leak 1: keeps
    time.sleep(0.015)
