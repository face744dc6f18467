import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(3)


class SmallNet(nn.Layer):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2D(3, 16, 3, padding=1)
        self.pool = nn.MaxPool2D(4)
        self.head = nn.Linear(16 * 8 * 8, 10)

    def forward(self, x):
        x = self.stem(x)  # leak 1: allocates
        x = self.pool(F.relu(x))
        return self.head(x.flatten(1))


class ActivationMonitor:
    def __init__(self, layer):
        self.outputs = []
        layer.register_forward_post_hook(self.on_forward)

    def on_forward(self, layer, inputs, output):
        self.outputs.append(output.detach())  # leak 1: keeps

    def dead_fraction(self):
        return float((self.outputs[-1] <= 0).astype("float32").mean())


model = SmallNet()
monitor = ActivationMonitor(model.stem)
opt = paddle.optimizer.Momentum(0.01, parameters=model.parameters())

for step in range(300):
    images = paddle.randn([12, 3, 32, 32])
    labels = paddle.randint(0, 10, [12])
    loss = F.cross_entropy(model(images), labels)
    loss.backward()
    opt.step()
    opt.clear_grad()
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f} dead {monitor.dead_fraction():.2f}")
