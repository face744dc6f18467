"""Deep Q-learning from a preallocated replay memory."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 750
ENVS = 16
CAPACITY = STEPS * ENVS * 3 // 5
paddle.seed(22)
rng = np.random.default_rng(22)


class Replay:
    def __init__(self):
        self.frames = np.zeros((CAPACITY, 4, 84, 84), "uint8")
        self.rewards = np.zeros(CAPACITY, "float32")
        self.seen = 0

    def add(self, frame, reward):
        slot = self.seen % CAPACITY
        self.frames[slot], self.rewards[slot] = frame, reward
        self.seen += 1

    def sample(self, count):
        slots = rng.integers(min(self.seen, CAPACITY) - 1, size=count)
        parts = self.frames[slots] / 255, self.rewards[slots], self.frames[slots + 1] / 255
        return [paddle.to_tensor(part, "float32") for part in parts]


def q_network():
    return nn.Sequential(nn.Conv2D(4, 16, 8, 4), nn.ReLU(), nn.Conv2D(16, 16, 4, 2), nn.Flatten(), nn.Linear(1296, 4))


online, target, replay = q_network(), q_network(), Replay()
optimizer = paddle.optimizer.Adam(1e-4, parameters=online.parameters())
print("learning")
for step in range(STEPS):
    for _ in range(ENVS):
        replay.add(rng.integers(256, size=(4, 84, 84), dtype="uint8"), rng.normal())
    states, rewards, next_states = replay.sample(8)
    with paddle.no_grad():
        goal = rewards + 0.9 * target(next_states).max(1)
    loss = F.smooth_l1_loss(online(states).max(1), goal)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    if step % 100 == 0:
        target.set_state_dict(online.state_dict())
print(f"loss {float(loss):.4f}")
