import time

import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(103)
body = nn.Sequential(nn.Linear(16, 32), nn.Tanh())
head = nn.Linear(32, 4)
probe = nn.Sequential(nn.Linear(32, 1536), nn.Tanh(), nn.Linear(1536, 1))
critic = nn.Sequential(nn.Linear(32, 448), nn.Tanh(), nn.Linear(448, 1))
opt = paddle.optimizer.Adam(1e-3, parameters=body.parameters() + head.parameters())

losses = []
probe_scores = []
drift_total = 0.0
for step in range(240):
    x = paddle.randn([128, 16])
    hidden = body(x)
    loss = F.cross_entropy(head(hidden), paddle.argmax(x[:, :4], axis=1))
    loss.backward()
    opt.step()
    opt.clear_grad()
    losses.append(loss)
    drift = critic(hidden.detach()).mean()  # leak 2: allocates
    drift_total = drift_total + drift  # leak 2: keeps
    score = probe(hidden.detach()).mean()  # leak 1: allocates
    probe_scores.append(score)  # leak 1: keeps
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f} probe {float(score):.4f} drift {float(drift_total):.3f}")
