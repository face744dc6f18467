"""`paddle.Model.fit` on MobileNet, with workers, evaluation and checkpoints. The leak is in a callback."""

import sys
import tempfile

import numpy as np
import paddle
from paddle.vision import models, transforms
from PIL import Image

STEPS, LEAKS = int(sys.argv[1]), "--leak" in sys.argv
STEPS_PER_EPOCH, BATCH = 50, 8


class Noise(paddle.io.Dataset):
    def __init__(self, count):
        self.count = count
        steps = [transforms.RandomResizedCrop(64), transforms.RandomHorizontalFlip(), transforms.Transpose()]
        self.transform = transforms.Compose([*steps, transforms.Normalize(127.5, 127.5)])

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        image = Image.fromarray(np.random.randint(0, 255, (96, 96, 3), dtype="uint8"))
        return self.transform(image).astype("float32"), np.array([index % 10])


class WeightHistory(paddle.callbacks.Callback):
    def __init__(self):
        super().__init__()
        self.snapshots = []

    def on_train_batch_end(self, step, logs=None):
        if LEAKS:
            self.snapshots.append(self.model.network.features[-1][0].weight.numpy())  # planted


model = paddle.Model(models.mobilenet_v2(scale=0.25, num_classes=10))
optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy())
with tempfile.TemporaryDirectory() as checkpoints:
    model.fit(
        Noise(STEPS_PER_EPOCH * BATCH),
        Noise(10 * BATCH),
        batch_size=BATCH,
        epochs=STEPS // STEPS_PER_EPOCH,
        num_workers=2,
        save_dir=checkpoints,
        callbacks=[WeightHistory()],
    )
