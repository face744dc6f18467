import time

import numpy as np
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(105)
teacher = nn.Linear(16, 3072)
student = nn.Linear(16, 32)
opt = paddle.optimizer.Adam(1e-3, parameters=student.parameters())
teacher_logits = {}


def decode(clip):
    return np.full((32, 16384), clip / 80, dtype=np.float32)


def train_epoch(epoch):
    decoded = {}
    for clip in range(80):
        step = epoch * 80 + clip
        decoded[clip] = decode(clip)
        x = paddle.to_tensor(decoded[clip][:, :16] + decoded[clip // 2][:, :16])
        if step not in teacher_logits:
            with paddle.no_grad():
                teacher_logits[step] = teacher(x)  # leak 1: allocates and keeps
        loss = F.mse_loss(student(x), teacher_logits[step][:, :32])
        loss.backward()
        opt.step()
        opt.clear_grad()
        time.sleep(0.021)
        if clip % 10 == 9:
            print(f"epoch {epoch} clip {clip} loss {float(loss):.4f}")


for epoch in range(3):
    train_epoch(epoch)
