import ctypes
import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(111)
libc = ctypes.CDLL(None)
libc.calloc.restype = ctypes.c_void_p
libc.calloc.argtypes = [ctypes.c_size_t, ctypes.c_size_t]
SCRATCH_BYTES = 420_000


def decode_packet(number):
    scratch = libc.calloc(1, SCRATCH_BYTES)  # leak 1: keeps
    ctypes.memset(scratch, number % 200, SCRATCH_BYTES)  # leak 1: allocates
    features = np.frombuffer(ctypes.string_at(scratch, 512), dtype=np.uint8)
    return features.reshape(16, 32).astype(np.float32) / 255


model = nn.Sequential(nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 3))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
overflow = None

for step in range(270):
    if step == 90:
        overflow = np.zeros((190_000, 1000), dtype=np.float32)
    x = paddle.to_tensor(decode_packet(step))
    loss = F.cross_entropy(model(x), paddle.randint(0, 3, [16]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    if overflow is not None and float(loss) > 100:
        overflow[step, :32] = x[0].numpy()
    time.sleep(0.02)
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
