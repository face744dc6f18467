"""Learn a policy from rollouts that an actor thread collects."""

import queue
import threading

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

UPDATES = 360
paddle.seed(6)


def act(rollouts, new_weights):
    rng = np.random.default_rng(6)
    while True:
        new_weights.acquire()
        for _ in range(rng.integers(1, 3)):
            frames = rng.random((32, 2, 42, 42), dtype="float32")
            rollouts.put({"frames": frames, "actions": rng.integers(6, size=32), "returns": frames[:, 0, 0, 0] - 0.5})


policy = nn.Sequential(nn.Conv2D(2, 16, 4, 2), nn.ReLU(), nn.Conv2D(16, 32, 4, 2), nn.Flatten(), nn.Linear(2592, 6))
optimizer = paddle.optimizer.RMSProp(1e-4, parameters=policy.parameters())
rollouts, new_weights = queue.Queue(), threading.Semaphore(1)
threading.Thread(target=act, args=(rollouts, new_weights), daemon=True).start()
print("learning")
for _ in range(UPDATES):
    batch = {name: paddle.to_tensor(value) for name, value in rollouts.get().items()}
    surprise = F.cross_entropy(policy(batch["frames"]), batch["actions"], reduction="none")
    loss = (surprise.flatten() * batch["returns"]).mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    new_weights.release()
print(f"loss {float(loss):.4f}")
