"""Train a compiled text classifier on batches padded to a multiple of eight tokens."""

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

STEPS = 500
paddle.seed(24)
rng = np.random.default_rng(24)


class Classifier(nn.Layer):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(2000, 64)
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 2, 128, dropout=0.0), 2)
        self.head = nn.Linear(64, 4)

    def forward(self, tokens):
        return self.head(self.encoder(self.embed(tokens)).mean(1))


model = paddle.jit.to_static(Classifier(), full_graph=True)
optimizer = paddle.optimizer.AdamW(parameters=model.parameters())
print("training")
for _ in range(STEPS):
    longest = int(rng.integers(5, 65))
    tokens = paddle.to_tensor(rng.integers(2000, size=(4, -(-longest // 8) * 8)))
    loss = F.cross_entropy(model(tokens), tokens[:, 0] % 4)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
print(f"loss {float(loss):.4f}")
