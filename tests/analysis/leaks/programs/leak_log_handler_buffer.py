import logging
import logging.handlers
import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(101)
rng = np.random.default_rng(101)
log = logging.getLogger("trainer")
log.setLevel(logging.DEBUG)
log.propagate = False
recent = logging.handlers.MemoryHandler(capacity=50)
log.addHandler(recent)


def emit(event, step, batch):
    log.debug("%s at %d", event, step, extra={"batch": batch})  # leak 1: keeps


def after_step(step, batch, loss):
    emit("spike" if loss > 5 else "step", step, batch)


def next_batch():
    return rng.random((96, 1536), dtype=np.float32)  # leak 1: allocates


model = nn.Sequential(nn.Linear(1536, 16), nn.ReLU(), nn.Linear(16, 6))
opt = paddle.optimizer.SGD(0.01, parameters=model.parameters())

for step in range(260):
    batch = next_batch()
    loss = F.cross_entropy(model(paddle.to_tensor(batch)), paddle.randint(0, 6, [96]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    after_step(step, batch, float(loss))
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
