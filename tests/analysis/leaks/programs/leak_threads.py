import threading

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(22)
training_done = threading.Event()


def watch_weights(weights, step):
    norm = float(np.linalg.norm(weights))
    while not training_done.wait(timeout=30):  # leak 1: allocates
        print(f"weight norm at {step}: {norm:.3f}")


model = nn.Sequential(nn.Linear(384, 512), nn.ReLU(), nn.Linear(512, 10))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

for step in range(180):
    x = paddle.randn([384, 384])
    loss = F.cross_entropy(model(x), paddle.argmax(x[:, :10], axis=1))
    loss.backward()
    opt.step()
    opt.clear_grad()
    snapshot = model[0].weight.numpy()  # leak 1: allocates
    threading.Thread(target=watch_weights, args=(snapshot, step), daemon=True).start()  # leak 1: keeps
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")

training_done.set()
