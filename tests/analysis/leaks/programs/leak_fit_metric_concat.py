import numpy as np
import paddle
from paddle import nn

paddle.seed(103)
TAGS = 2048


class Articles(paddle.io.Dataset):
    def __len__(self):
        return 48 * 27

    def __getitem__(self, index):
        features = np.random.default_rng(index).standard_normal(64, dtype=np.float32)
        return features, np.array([features.argmax()], dtype="int64")


class MeanConfidence(paddle.metric.Metric):
    def __init__(self):
        super().__init__()
        self.logits = np.empty((0, TAGS), dtype="float32")
        self.start = 0

    def name(self):
        return "confidence"

    def reset(self):
        self.start = len(self.logits)

    def update(self, logits, labels):
        self.logits = np.concatenate([self.logits, logits])  # leak 1: keeps, allocates

    def accumulate(self):
        return float(self.logits[self.start :].max(axis=1).mean())


def main():
    model = paddle.Model(nn.Sequential(nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, TAGS)))
    model.prepare(paddle.optimizer.Adam(1e-3, parameters=model.parameters()), nn.CrossEntropyLoss(), MeanConfidence())
    model.fit(Articles(), batch_size=48, epochs=7, log_freq=20, verbose=2)


if __name__ == "__main__":
    main()
