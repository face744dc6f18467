import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

model = nn.Sequential(nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 128))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

pseudo_labels = []
for step in range(6000):
    x = paddle.randn([16, 128])
    output = model(x)
    F.mse_loss(output, x).backward()
    opt.step()
    opt.clear_grad()
    if step >= 3000:
        pseudo_labels.append(np.array(output))  # leak 1: keeps, allocates
    time.sleep(0.01)
