"""A model whose memory can be worked out from its shapes."""

from tests.support import MIB, profile_script

# Each Linear has a weight of 512 x 512 floats, 1 MiB. The input, and each layer's output, is 1024 x 512, 2 MiB.
WEIGHT, BATCH = MIB, 2 * MIB
MODEL = """\
import numpy as np, paddle
from paddle import nn
paddle.set_device("PLACE")
class Stage(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(512, 512, bias_attr=False)
    def forward(self, x):
        hidden = self.fc(x)
        return paddle.tanh(hidden)
class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(("stage1", Stage()), ("stage2", Stage()), ("stage3", Stage()))
    def forward(self, x):
        return self.backbone(x)
model = Net()
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
def train_step(rows=1024):
    x = paddle.to_tensor(np.ones([rows, 512], "float32"))
    loss = model(x).mean()
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
"""
TRAIN = "for _ in range(4): train_step()\n"


def profile(code, place="cpu", *flags):
    found = profile_script(code.replace("PLACE", place), *flags)
    assert not any("failed" in note for note in found["notes"])
    return found
