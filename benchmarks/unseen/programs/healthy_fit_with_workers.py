"""Fit LeNet with paddle.Model, two loader workers, evaluation and checkpoints."""

import tempfile

import numpy as np
import paddle
from paddle.vision import transforms

EPOCHS = 5
paddle.seed(21)
np.random.seed(21)


class Digits(paddle.io.Dataset):
    def __init__(self, count):
        self.pixels = np.random.randint(256, size=(count, 32, 32, 1), dtype="uint8")
        self.transform = transforms.Compose([transforms.Transpose(), transforms.Normalize([127.5], [127.5])])

    def __len__(self):
        return len(self.pixels)

    def __getitem__(self, index):
        top, left = np.random.randint(5, size=2)
        crop = self.pixels[index, top : top + 28, left : left + 28]
        return self.transform(crop).astype("float32"), np.int64([index % 10])


model = paddle.Model(paddle.vision.models.LeNet())
schedule = paddle.optimizer.lr.CosineAnnealingDecay(1e-3, 500)
optimizer = paddle.optimizer.Adam(schedule, parameters=model.parameters())
model.prepare(optimizer, paddle.nn.CrossEntropyLoss(), paddle.metric.Accuracy(topk=(1, 3)))
train_set, val_set = Digits(4096), Digits(1024)
with tempfile.TemporaryDirectory() as folder:
    print("training")
    model.fit(train_set, val_set, batch_size=64, epochs=EPOCHS, num_workers=2, save_dir=folder, verbose=0)
print("done")
