import numpy as np
import paddle
from paddle import nn

paddle.seed(115)


class Houses(paddle.io.Dataset):
    def __len__(self):
        return 16 * 60

    def __getitem__(self, index):
        features = np.random.default_rng(index).standard_normal(512, dtype=np.float32)
        return features, features[:8].sum(keepdims=True)


class AverageLastWeights(paddle.callbacks.Callback):
    def __init__(self, every, window):
        super().__init__()
        self.every = every
        self.window = window
        self.updates = 0
        self.snapshots = {}

    def on_train_batch_end(self, step, logs=None):
        self.updates += 1
        if self.updates % self.every == 0:
            self.snapshots[self.updates] = {name: p.numpy() for name, p in self.model.network.state_dict().items()}

    def on_epoch_end(self, epoch, logs=None):
        self.snapshots = {at: weights for at, weights in self.snapshots.items() if at > self.updates - self.window}

    def on_train_end(self, logs=None):
        kept = list(self.snapshots.values())
        self.model.network.set_state_dict({name: sum(s[name] for s in kept) / len(kept) for name in kept[0]})


model = paddle.Model(nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 1)))
model.prepare(paddle.optimizer.Adam(1e-3, parameters=model.parameters()), nn.MSELoss())
model.fit(Houses(), batch_size=16, epochs=14, log_freq=30, verbose=2, callbacks=[AverageLastWeights(3, window=200)])
