"""Runs out of memory on a simulated device of 64 MiB."""

import paddle
from paddle import nn

paddle.set_device("sim")
model = nn.Sequential(*[nn.Sequential(nn.Linear(256, 256), nn.Tanh()) for _ in range(12)])
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
batch_size = 8192
for step in range(30):
    loss = model(paddle.randn([batch_size, 256])).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    print(step, float(loss))
