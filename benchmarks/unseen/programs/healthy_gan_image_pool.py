"""Train a GAN whose critic also sees a pool of older fakes, and draw samples now and then."""

import io
import random

import matplotlib.pyplot as plt
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 300
POOL = STEPS * 2 // 5
plt.switch_backend("agg")
paddle.seed(34)
random.seed(34)
pool = []


def replayed(fakes):
    if len(pool) < POOL:
        pool.append(fakes)
        return fakes
    slot = random.randrange(POOL)
    older, pool[slot] = pool[slot], fakes
    return older


def draw(fakes):
    figure, axes = plt.subplots(figsize=(2, 2))
    axes.imshow(fakes[0].reshape([64, 64]).numpy())
    figure.savefig(io.BytesIO())
    plt.close(figure)


def descend(loss, optimizer):
    optimizer.clear_grad()
    loss.backward()
    optimizer.step()


generator = nn.Sequential(nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 4096), nn.Sigmoid())
critic = nn.Sequential(nn.Linear(4096, 128), nn.LeakyReLU(0.2), nn.Linear(128, 1))
generator_optimizer = paddle.optimizer.Adam(2e-4, 0.5, parameters=generator.parameters())
critic_optimizer = paddle.optimizer.Adam(2e-4, 0.5, parameters=critic.parameters())
print("training")
for step in range(STEPS):
    fakes = generator(paddle.randn([48, 32]))
    descend(F.softplus(-critic(fakes)).mean(), generator_optimizer)
    loss = F.softplus(critic(paddle.to_tensor(replayed(fakes.numpy())))) + F.softplus(-critic(paddle.rand([48, 4096])))
    descend(loss.mean(), critic_optimizer)
    if step % 50 == 0:
        draw(fakes.detach())
print(f"critic loss {float(loss.mean()):.4f}")
