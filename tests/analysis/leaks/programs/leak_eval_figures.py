import io
import time

import matplotlib

matplotlib.use("Agg")
import matplotlib.pyplot as plt
import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(106)
model = nn.Sequential(nn.Linear(2, 16), nn.Tanh(), nn.Linear(16, 1))
opt = paddle.optimizer.Adam(1e-2, parameters=model.parameters())


@paddle.no_grad()
def evaluate():
    model.eval()
    points = paddle.randn([200, 2])
    guess = model(points)
    fig, ax = plt.subplots(figsize=(12, 9), dpi=160)  # leak 1: keeps
    ax.plot(points[:, 0].numpy(), guess.numpy(), ".")  # leak 1: allocates
    ax.set_axis_off()
    fig.savefig(io.BytesIO(), format="raw")  # leak 1: allocates
    model.train()
    return float(F.mse_loss(guess, paddle.sin(points[:, :1])))


for step in range(240):
    x = paddle.randn([32, 2])
    loss = F.mse_loss(model(x), paddle.sin(x[:, :1]))
    loss.backward()
    opt.step()
    opt.clear_grad()
    time.sleep(0.017)
    if step % 20 == 19:
        print(f"step {step} loss {float(loss):.4f} eval {evaluate():.4f}")
