"""Train a compiled mixture of experts while the gate's temperature is annealed."""

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 120
paddle.seed(4)


class Mixture(nn.Layer):
    def __init__(self):
        super().__init__()
        self.gate = nn.Linear(128, 6)
        self.experts = nn.LayerList(nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 8)) for _ in range(6))

    def forward(self, x, temperature):
        weights = F.softmax(self.gate(x) / temperature)
        answers = paddle.stack([expert(x) for expert in self.experts], axis=1)
        return (answers * weights.unsqueeze(-1)).sum(1)


model = paddle.jit.to_static(Mixture(), full_graph=True)
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
print("training")
for step in range(STEPS):
    x = paddle.randn([64, 128])
    temperature = 2.0 * 0.99 ** (step // 3)
    logits = model(x, temperature)
    loss = F.cross_entropy(logits, x[:, :8].argmax(1))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
