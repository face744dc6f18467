import ctypes

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(15)
rng = np.random.default_rng(15)
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]


def stage_frames(frames):
    address = libc.malloc(frames.nbytes)  # leak 1: keeps
    ctypes.memmove(address, frames.ctypes.data, frames.nbytes)  # leak 1: allocates
    pointer = ctypes.cast(address, ctypes.POINTER(ctypes.c_float))
    return np.ctypeslib.as_array(pointer, shape=frames.shape)


model = nn.Sequential(nn.Linear(2048, 96), nn.ReLU(), nn.Linear(96, 5))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())

for step in range(300):
    frames = rng.random((72, 2048), dtype=np.float32)
    inputs = paddle.to_tensor(stage_frames(frames))
    loss = F.cross_entropy(model(inputs), paddle.randint(0, 5, [72]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
