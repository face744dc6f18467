"""Trains with workers, saves, pickles Paddle's functions, closes descriptors and counts threads."""

import os
import pickle
import threading

import numpy as np
import paddle

from tests.transparency.forcing import rounds


class Noise(paddle.io.Dataset):
    def __len__(self):
        return 96

    def __getitem__(self, index):
        return np.random.default_rng(index).random(32, "float32")


paddle.seed(1)
np.random.seed(1)
model = paddle.nn.Sequential(paddle.nn.Linear(32, 256), paddle.nn.Dropout(0.2), paddle.nn.Linear(256, 32))
optimizer = paddle.optimizer.AdamW(1e-2, parameters=model.parameters())
kept, losses = [], []
for workers in (0, 2):
    for batch in paddle.io.DataLoader(Noise(), batch_size=4, shuffle=True, num_workers=workers):
        loss = (model(batch) - batch).square().mean()
        kept.append(model(batch))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss).hex())
        os.closerange(900, 4096)
for _ in rounds(kept):  # the training may be over before three heap snapshots
    pass
np.save("weights.npy", model[0].weight.numpy())
print(losses)
print([thread.name for thread in threading.enumerate() if "paddlemem" in thread.name])
print([pickle.loads(pickle.dumps(each)) is each for each in (paddle.save, paddle.optimizer.AdamW.step)])
