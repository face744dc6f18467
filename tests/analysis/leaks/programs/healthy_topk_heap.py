import heapq

import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(112)


def keep_hardest(heap, entry, k):
    if len(heap) < k:
        heapq.heappush(heap, entry)
    else:
        heapq.heappushpop(heap, entry)


def train(steps, keep):
    model = nn.Sequential(nn.Linear(768, 96), nn.ReLU(), nn.Linear(96, 10))
    opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
    hardest = []
    for step in range(steps):
        x = paddle.randn([128, 768])
        loss = F.cross_entropy(model(x), x[:, :10].argmax(axis=1))
        loss.backward()
        opt.step()
        opt.clear_grad()
        keep_hardest(hardest, (float(loss) * (1 + step / 100), step, x.numpy()), keep)
        if step % 20 == 0:
            print(f"step {step} loss {float(loss):.4f}")
    return [step for _, step, _ in heapq.nlargest(5, hardest)]


print("batches to review:", train(steps=360, keep=256))
