import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(10)


class Student(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))

    def forward(self, x, temperature):
        return self.body(x) / temperature


model = paddle.jit.to_static(Student(), full_graph=True)
opt = paddle.optimizer.SGD(0.05, parameters=model.parameters())

for step in range(66):
    x = paddle.randn([64, 64])
    y = paddle.argmax(x[:, :10], axis=1)
    temperature = 4.0 * 0.99**step  # leak 1: keeps
    logits = model(x, temperature)  # leak 1: keeps
    loss = F.cross_entropy(logits, y)
    loss.backward()  # leak 1: allocates
    opt.step()
    opt.clear_grad()
    if step % 5 == 0:
        print(f"step {step} loss {float(loss):.4f}")
