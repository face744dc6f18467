import random

import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(114)
random.seed(114)


class Rehearsal:
    def __init__(self, capacity):
        self.capacity = capacity
        self.batches = []
        self.seen = 0

    def offer(self, batch):
        self.seen += 1
        if len(self.batches) < self.capacity:
            self.batches.append(batch)
        elif (slot := random.randrange(self.seen)) < self.capacity:
            self.batches[slot] = batch


class ContinualLearner:
    def __init__(self):
        self.net = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
        self.opt = paddle.optimizer.SGD(0.05, parameters=self.net.parameters())
        # Sized for the full task sequence, so a short run never fills it.
        self.memory = Rehearsal(capacity=500)

    def observe(self, x, y):
        self.memory.offer((x, y))
        old_x, old_y = random.choice(self.memory.batches)
        loss = F.cross_entropy(self.net(x), y) + F.cross_entropy(self.net(old_x), old_y)
        loss.backward()
        self.opt.step()
        self.opt.clear_grad()
        return float(loss)


learner = ContinualLearner()
for step in range(360):
    task = step // 120
    x = paddle.randn([96, 784])
    loss = learner.observe(x, x[:, 10 * task : 10 * task + 10].argmax(axis=1))
    if step % 20 == 0:
        print(f"step {step} task {task} loss {loss:.4f}")
