"""Fine-tune a deep network, unfreezing one block at a time from the top."""

import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 180
BLOCKS = 10
paddle.seed(26)

blocks = [nn.Sequential(nn.Linear(896, 896), nn.LayerNorm(896), nn.GELU()) for _ in range(BLOCKS)]
model = nn.Sequential(*blocks, nn.Linear(896, 10))
for block in blocks:
    for parameter in block.parameters():
        parameter.stop_gradient = True
optimizer = paddle.optimizer.AdamW(1e-4, parameters=model.parameters())
frozen = list(blocks)
print("fine-tuning")
for step in range(1, STEPS + 1):
    if frozen and step % (STEPS // 16) == 0:
        for parameter in frozen.pop().parameters():
            parameter.stop_gradient = False
    x = paddle.randn([16, 896])
    loss = F.cross_entropy(model(x), x[:, :10].argmax(1))
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
