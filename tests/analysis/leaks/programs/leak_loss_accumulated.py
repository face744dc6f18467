import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(1)
encoder = nn.Sequential(nn.Linear(256, 192), nn.ReLU(), nn.Linear(192, 192), nn.ReLU())
classifier = nn.Linear(192, 10)
decoder = nn.Linear(192, 256)
opt = paddle.optimizer.Adam(1e-3, parameters=encoder.parameters() + classifier.parameters())

total_cls = 0.0
total_recon = 0.0
for step in range(240):
    x = paddle.randn([192, 256])  # leak 1: allocates
    y = paddle.argmax(x[:, :10], axis=1)
    hidden = encoder(x)  # leak 1: allocates
    cls_loss = F.cross_entropy(classifier(hidden), y)
    recon_loss = F.mse_loss(decoder(hidden), x)  # leak 1: allocates
    cls_loss.backward()
    opt.step()
    opt.clear_grad()
    total_cls += float(cls_loss)
    total_recon += recon_loss  # leak 1: keeps
    if step % 10 == 0:
        n = step + 1
        print(f"step {step} cls {total_cls / n:.4f} recon {float(total_recon) / n:.4f}")
