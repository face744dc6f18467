"""Train with mixed precision, and average the weights over the last third of the run."""

import copy

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 120
paddle.seed(30)

model = nn.Sequential(nn.Embedding(100_000, 128), nn.Flatten(), nn.Linear(2048, 512), nn.ReLU(), nn.Linear(512, 2))
optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
scaler = paddle.amp.GradScaler(init_loss_scaling=1024)
averaged, count = None, 0
print("training")
for step in range(STEPS):
    fields = paddle.randint(100_000, shape=[128, 16])
    with paddle.amp.auto_cast():
        loss = F.cross_entropy(model(fields), fields[:, 0] % 2)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    scaler.update()
    optimizer.clear_grad()
    if step >= STEPS * 2 // 3 and step % 5 == 0:
        if averaged is None:
            averaged = copy.deepcopy(model)
        count += 1
        with paddle.no_grad():
            for mean, current in zip(averaged.parameters(), model.parameters(), strict=True):
                mean.lerp_(current, 1 / count)
print(f"loss {float(loss):.4f}, {count} snapshots averaged")
