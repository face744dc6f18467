"""Keep the eight best sets of weights in memory, to average them at the end."""

import heapq

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS_PER_EPOCH = 7
KEEP = 8
paddle.seed(35)

model = nn.Sequential(nn.Linear(256, 1536), nn.ReLU(), nn.Linear(1536, 1536), nn.ReLU(), nn.Linear(1536, 10))
optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
dev = paddle.randn([256, 256])
best = []
print("training")
for epoch in range(20):
    for _ in range(STEPS_PER_EPOCH):
        x = paddle.randn([64, 256])
        F.cross_entropy(model(x), x[:, :10].argmax(1)).backward()
        optimizer.step()
        optimizer.clear_grad()
    with paddle.no_grad():
        score = -float(F.cross_entropy(model(dev), dev[:, :10].argmax(1)))
    heapq.heappush(best, (score, epoch, {name: value.numpy() for name, value in model.state_dict().items()}))
    if len(best) > KEEP:
        heapq.heappop(best)
model.set_state_dict({name: sum(weights[name] for _, _, weights in best) / KEEP for name in model.state_dict()})
print("averaged epochs", sorted(epoch for _, epoch, _ in best))
