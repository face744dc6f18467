"""Contrastive learning against negatives drawn from a bank of the most recent keys."""

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 190
BANK = STEPS * 128 * 11 // 20
paddle.seed(36)

encoder = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 640))
optimizer = paddle.optimizer.Momentum(0.03, parameters=encoder.parameters())
bank = F.normalize(paddle.randn([128, 640]))
print("training")
for _ in range(STEPS):
    samples = paddle.randn([128, 128])
    queries = F.normalize(encoder(F.dropout(samples, 0.2)))
    with paddle.no_grad():
        keys = F.normalize(encoder(F.dropout(samples, 0.2)))
    negatives = paddle.gather(bank, paddle.randint(len(bank), shape=[1024]))
    logits = paddle.matmul(queries, paddle.concat([keys, negatives]), transpose_y=True) / 0.2
    loss = F.cross_entropy(logits, paddle.arange(128))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    bank = paddle.concat([keys, bank[: BANK - 128]])
print(f"loss {float(loss):.4f}, {len(bank)} keys")
