import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(101)


class StreamEncoder(nn.Layer):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(64, 128)
        self.state = None

    def forward(self, frame):
        output, state = self.cell(frame, self.state)  # leak 1: allocates
        self.state = state  # leak 1: keeps
        return output


class Forecaster(nn.Layer):
    def __init__(self):
        super().__init__()
        self.encoder = StreamEncoder()
        self.head = nn.Sequential(nn.Linear(128, 512), nn.ReLU(), nn.Linear(512, 64))

    def forward(self, frame):
        # The encoder is pretrained, so only the head gets gradients.
        return self.head(self.encoder(frame).detach())


model = Forecaster()
opt = paddle.optimizer.Adam(1e-3, parameters=model.head.parameters())
frame = paddle.randn([40, 64])

for step in range(640):
    upcoming = 0.9 * frame + 0.3 * paddle.randn([40, 64])  # leak 1: allocates
    loss = F.mse_loss(model(frame), upcoming)
    loss.backward()
    opt.step()
    opt.clear_grad()
    frame = upcoming
    if step % 20 == 0:
        print(f"step {step} loss {float(loss):.4f}")
