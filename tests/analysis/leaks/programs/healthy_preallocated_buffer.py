import numpy as np
import paddle

model = paddle.nn.Sequential(paddle.nn.Linear(256, 256), paddle.nn.ReLU(), paddle.nn.Linear(256, 10))
optimizer = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

replay = np.empty((700, 2**15))
for step in range(600):
    replay[step] = step
    model(paddle.randn([128, 256])).square().mean().backward()
    optimizer.step()
    optimizer.clear_grad()
