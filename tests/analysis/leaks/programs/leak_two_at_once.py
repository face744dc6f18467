import functools

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(20)


@functools.cache  # leak 1: keeps
def noise_pattern(seed):
    return np.random.default_rng(seed).standard_normal((128, 768), dtype=np.float32)  # leak 1: allocates


model = nn.Sequential(nn.Linear(768, 96), nn.ReLU(), nn.Linear(96, 768))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
history = {"loss": [], "grad": []}

for step in range(200):
    clean = paddle.rand([128, 768])
    noise = noise_pattern(step)  # leak 1: keeps
    loss = F.mse_loss(model(clean + 0.1 * paddle.to_tensor(noise)), clean)
    loss.backward()
    history["loss"].append(float(loss))
    history["grad"].append(model[0].weight.grad.clone())  # leak 2: keeps, allocates
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {history['loss'][-1]:.4f}")
