import paddle
import paddle.nn as nn
import paddle.nn.functional as F

paddle.seed(2)
model = nn.Sequential(
    nn.Conv2D(3, 12, 3, padding=1),
    nn.ReLU(),
    nn.Conv2D(12, 12, 3, padding=1),
    nn.ReLU(),
    nn.AdaptiveAvgPool2D(1),
    nn.Flatten(),
    nn.Linear(12, 5),
)
model.eval()

all_probs, all_labels = [], []
for step in range(160):
    images = paddle.rand([8, 3, 28, 28])  # leak 1: allocates
    labels = paddle.randint(0, 5, [8])
    logits = model(images)  # leak 1: allocates
    probs = F.softmax(logits, axis=1)  # leak 1: allocates
    all_probs.append(probs)  # leak 1: keeps
    all_labels.append(labels)
    if step % 10 == 0:
        print(f"step {step} confidence {float(probs.max(axis=1).mean()):.3f}")

accuracy = (paddle.concat(all_probs).argmax(axis=1) == paddle.concat(all_labels)).astype("float32").mean()
print(f"accuracy {float(accuracy):.3f}")
