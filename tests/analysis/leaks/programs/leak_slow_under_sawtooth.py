import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(19)
rng = np.random.default_rng(19)
backbone = nn.Sequential(nn.Linear(512, 384), nn.ReLU())
head = nn.Linear(384, 20)
opt = paddle.optimizer.Adam(1e-3, parameters=backbone.parameters() + head.parameters())

shard = []
embeddings = []
for step in range(300):
    if step % 25 == 0:
        shard.clear()
    if step % 5 == 0:
        shard.append(np.full((18000, 512), step / 300, dtype=np.float32))
    rows = shard[-1][:128] + rng.standard_normal((128, 512), dtype=np.float32)
    features = backbone(paddle.to_tensor(rows))
    loss = F.cross_entropy(head(features), paddle.randint(0, 20, [128]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    embeddings.append(features.numpy())  # leak 1: keeps
    if step % 5 == 0:
        print(f"step {step} loss {float(loss):.4f}")
