"""Tag documents with paddle.Model.fit and a micro-F1 metric that also tunes its threshold."""

import numpy as np
import paddle
from paddle import nn

EPOCHS = 7
TAGS = 2000
paddle.seed(1)
np.random.seed(1)


class Documents(paddle.io.Dataset):
    def __init__(self, count):
        self.features = np.random.randn(count, 256).astype("float32")

    def __len__(self):
        return len(self.features)

    def __getitem__(self, index):
        features = self.features[index]
        return features, (np.resize(features, TAGS) > 1).astype("float32")


class MicroF1(paddle.metric.Metric):
    def __init__(self):
        super().__init__()
        self.scores = []
        self.reset()

    def name(self):
        return "f1"

    def reset(self):
        self.hits = self.total = 0

    def update(self, logits, labels):
        probabilities = 1 / (1 + np.exp(-logits))
        self.scores.append(probabilities.astype("float16"))
        chosen = probabilities > self.scores[-1].mean(dtype="float32")
        self.hits += int((chosen * labels).sum())
        self.total += int(chosen.sum() + labels.sum())

    def accumulate(self):
        return 2 * self.hits / max(self.total, 1)


model = paddle.Model(nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, TAGS)))
model.prepare(paddle.optimizer.Adam(parameters=model.parameters()), nn.BCEWithLogitsLoss(), MicroF1())
train_set, dev_set = Documents(2560), Documents(512)
print("training")
model.fit(train_set, dev_set, batch_size=64, epochs=EPOCHS, verbose=0)
print("done")
