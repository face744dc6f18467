"""Distil a convolutional teacher into a student by matching an inner feature map."""

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 260
paddle.seed(2)


def convnet(width):
    return nn.Sequential(
        nn.Conv2D(3, width, 3, padding=1),
        nn.ReLU(),
        nn.Conv2D(width, 32, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.AdaptiveAvgPool2D(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )


class FeatureTap:
    def __init__(self, layer):
        self.outputs = []
        layer.register_forward_post_hook(self.record)

    def record(self, layer, inputs, output):
        self.outputs.append(output)


teacher, student = convnet(48), convnet(16)
teacher.eval()
teacher_tap, student_tap = FeatureTap(teacher[3]), FeatureTap(student[3])
optimizer = paddle.optimizer.Momentum(0.01, parameters=student.parameters())
print("distilling")
for _ in range(STEPS):
    images = paddle.randn([16, 3, 32, 32])
    with paddle.no_grad():
        soft_labels = F.softmax(teacher(images) / 4)
    loss = F.cross_entropy(student(images) / 4, soft_labels, soft_label=True)
    loss += F.mse_loss(student_tap.outputs.pop(), teacher_tap.outputs[-1])
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
