import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(7)
rng = np.random.default_rng(7)
model = nn.Sequential(nn.Linear(2000, 128), nn.ReLU(), nn.Linear(128, 6))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

previews = []
for step in range(240):
    audio = rng.standard_normal((96, 2000), dtype=np.float32)  # leak 1: allocates
    labels = paddle.randint(0, 6, [96])
    loss = F.cross_entropy(model(paddle.to_tensor(audio)), labels)
    loss.backward()
    opt.step()
    opt.clear_grad()
    previews.append(audio[0, :16])  # leak 1: keeps
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")

print("preview bytes", sum(p.nbytes for p in previews))
