import numpy as np
import paddle

paddle.enable_static()
rng = np.random.default_rng(9)
main, startup = paddle.static.Program(), paddle.static.Program()
with paddle.static.program_guard(main, startup):
    x = paddle.static.data("x", [64, 32], "float32")
    y = paddle.static.data("y", [64, 1], "float32")
    pred = paddle.static.nn.fc(paddle.static.nn.fc(x, 64, activation="relu"), 1)
    loss = paddle.mean(paddle.square(pred - y))
    paddle.optimizer.SGD(0.01).minimize(loss)

exe = paddle.static.Executor(paddle.CPUPlace())
exe.run(startup)

for step in range(100):
    features = rng.standard_normal((64, 32), dtype=np.float32)
    target = features[:, :1] * 2
    with paddle.static.program_guard(main, startup):
        mae = paddle.mean(paddle.abs(pred - y))  # leak 1: keeps
    loss_now, mae_now = exe.run(main, feed={"x": features, "y": target}, fetch_list=[loss, mae])  # leak 1: allocates
    if step % 5 == 0:
        print(f"step {step} loss {float(loss_now):.4f} mae {float(mae_now):.4f}")

paddle.disable_static()
