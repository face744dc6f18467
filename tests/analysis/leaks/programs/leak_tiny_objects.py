import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(18)
BATCH = 1024
table = nn.Embedding(5000, 16)
tower = nn.Sequential(nn.Linear(16 * 8, 128), nn.ReLU(), nn.Linear(128, 1))
opt = paddle.optimizer.Adam(1e-3, parameters=table.parameters() + tower.parameters())

audit_log = []
for step in range(260):
    fields = paddle.randint(0, 5000, [BATCH, 8])
    clicked = (fields[:, :1] % 2).astype("float32")
    logits = tower(table(fields).flatten(1))
    loss = F.binary_cross_entropy_with_logits(logits, clicked)
    loss.backward()
    opt.step()
    opt.clear_grad()
    for row, score in enumerate(F.sigmoid(logits).flatten().tolist()):  # leak 1: allocates
        audit_log.append({"id": f"impression-{step:05d}-{row:04d}", "score": score})  # leak 1: keeps
    if step % 10 == 0:
        print(f"step {step} loss {float(loss):.4f}")
