import time

import numpy as np
import paddle
import paddle.nn as nn

paddle.seed(104)
model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 64))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

epoch_outputs = []
worst_cases = {}
for epoch in range(6):
    epoch_outputs.clear()
    for i in range(45):
        x = paddle.randn([32, 8])
        coarse = model(x)
        errors = ((coarse - x[:, :1]) ** 2).mean(axis=1)
        errors.mean().backward()
        opt.step()
        opt.clear_grad()
        fine = np.repeat(coarse.numpy(), 512, axis=1)
        epoch_outputs.append(fine)
        worst_cases[epoch, i] = fine[int(errors.argmax())].copy()  # leak 1: allocates and keeps
        time.sleep(0.017)
        if i % 9 == 8:
            print(f"epoch {epoch} batch {i} loss {float(errors.mean()):.4f}")
    print(f"epoch {epoch} mean output {np.mean([o[0, 0] for o in epoch_outputs]):.4f}")
