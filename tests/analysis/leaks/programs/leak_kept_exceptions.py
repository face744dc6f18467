from typing import ClassVar

import numpy as np
import paddle
import paddle.nn.functional as F
from paddle import nn

paddle.seed(102)
rng = np.random.default_rng(102)


class ClippedRecordingError(ValueError):
    pass


class Frontend:
    rejected: ClassVar[list] = []

    def spectrum(self, gain):
        waveform = rng.standard_normal((64, 4096), dtype=np.float32)  # leak 1: allocates
        waveform *= gain
        if np.abs(waveform).max() > 1:
            raise ClippedRecordingError(f"clipped at gain {gain:.2f}")
        return np.abs(np.fft.rfft(waveform[:, :512]))[:, :256].astype("float32")

    def next_batch(self):
        while True:
            try:
                return self.spectrum(rng.uniform(0.05, 0.27))
            except ClippedRecordingError as error:
                self.rejected.append(error)  # leak 1: keeps


def train_epoch(model, opt):
    frontend = Frontend()
    for _ in range(50):
        x = paddle.to_tensor(frontend.next_batch())
        loss = F.mse_loss(model(x), x)
        loss.backward()
        opt.step()
        opt.clear_grad()
    return float(loss)


model = nn.Sequential(nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 256))
opt = paddle.optimizer.Adam(1e-3, parameters=model.parameters())
for epoch in range(8):
    print(f"epoch {epoch} loss {train_epoch(model, opt):.4f} rejected {len(Frontend.rejected)}")
