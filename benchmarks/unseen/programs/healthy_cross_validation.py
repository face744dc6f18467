"""Ten-fold cross-validation with a new model, optimizer and loader for each fold."""

import gc

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

EPOCHS = 1
FOLDS = 10
paddle.seed(27)
np.random.seed(27)
table = np.random.randn(2800, 1024).astype("float32")
labels = table[:, :5].argmax(1)


class Rows(paddle.io.Dataset):
    def __init__(self, mask):
        self.table, self.labels = table[mask], labels[mask]

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.table[index], self.labels[index]


def fit(dataset):
    model = nn.Sequential(nn.Linear(1024, 1536), nn.BatchNorm1D(1536), nn.ReLU(), nn.Linear(1536, 5))
    optimizer = paddle.optimizer.Adam(parameters=model.parameters())
    loader = paddle.io.DataLoader(dataset, batch_size=128, shuffle=True)
    for _ in range(EPOCHS):
        for x, y in loader:
            F.cross_entropy(model(x), y).backward()
            optimizer.step()
            optimizer.clear_grad()
    model.eval()
    return model


out_of_fold = np.zeros(len(table), "int64")
print("validating")
for fold in range(FOLDS):
    held_out = np.arange(len(table)) % FOLDS == fold
    model = fit(Rows(~held_out))
    with paddle.no_grad():
        out_of_fold[held_out] = model(paddle.to_tensor(table[held_out])).argmax(1).numpy()
    del model
    gc.collect()
print(f"accuracy {(out_of_fold == labels).mean():.3f}")
