"""Self-distillation in which the teacher's outputs are centred by their running mean."""

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 500
paddle.seed(10)


def encoder():
    return nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64))


class CentredLoss(nn.Layer):
    def __init__(self):
        super().__init__()
        self.centre = paddle.zeros([64])

    def forward(self, student_out, teacher_out):
        target = F.softmax((teacher_out - self.centre) / 0.04).detach()
        self.centre = 0.9 * self.centre + 0.1 * teacher_out.mean(0)
        return -(target * F.log_softmax(student_out / 0.1)).sum(-1).mean()


student, teacher, criterion = encoder(), encoder(), CentredLoss()
optimizer = paddle.optimizer.AdamW(parameters=student.parameters())
print("training")
for _ in range(STEPS):
    samples = paddle.randn([96, 128])
    teacher_out = teacher(samples)
    views = samples + 0.1 * paddle.randn([4, 96, 128])
    loss = criterion(student(views), teacher_out)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
    with paddle.no_grad():
        for slow, fast in zip(teacher.parameters(), student.parameters(), strict=True):
            slow.set_value(0.99 * slow + 0.01 * fast)
print(f"loss {float(loss):.4f}")
