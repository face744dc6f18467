import collections

import numpy as np
import paddle

model = paddle.nn.Sequential(paddle.nn.Linear(256, 256), paddle.nn.ReLU(), paddle.nn.Linear(256, 10))
optimizer = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

recent = collections.deque(maxlen=40)
summaries = []
for _ in range(700):
    model(paddle.randn([128, 256])).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()
    recent.append(np.ones(2**18))
    summaries.append(np.ones(2**14))  # leak 1: keeps, allocates
