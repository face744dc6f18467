"""PaddleSeg's own trainer, with the arguments of `tests/device/nets.py`: seg_fit.py seg DEVICE BATCH MODE [CHANGE]"""

import json
import sys
import tempfile
from pathlib import Path

import paddle
from paddleseg import transforms
from paddleseg.core import train
from paddleseg.datasets import Dataset
from paddleseg.models import FastSCNN
from seg_trainer import CLASSES, Loss, listing

STEPS = 8
device, change = sys.argv[2], json.loads([*sys.argv, "{}"][5])
settings = {"--batch_size": sys.argv[3], "--num_workers": "4" if sys.argv[4] == "workers" else "0"}
paddle.set_device(device)
model = FastSCNN(CLASSES, enable_auxiliary_loss=False)
optimizer = paddle.optimizer.Adam(0.01, parameters=model.parameters())
if (lines := change.get("lines", "")).startswith("--"):
    settings |= zip(lines.split()[::2], lines.split()[1::2], strict=True)
else:
    exec(lines)
with tempfile.TemporaryDirectory() as root:
    steps = [transforms.Resize((256, 256)), transforms.Normalize()]
    train(
        model,
        Dataset("train", root, steps, CLASSES, train_path=listing(Path(root), "train", 400)),
        optimizer=optimizer,
        save_dir=f"{root}/output",
        iters=STEPS,
        batch_size=int(settings["--batch_size"]),
        num_workers=int(settings["--num_workers"]),
        precision=settings.get("--precision", "fp32"),
        amp_level=settings.get("--amp_level", "O1"),
        losses={"types": [Loss()], "coef": [1]},
    )
core = paddle.base.core
print((core.host_memory_stat_peak_value if device == "cpu" else core.device_memory_stat_peak_value)("Allocated", 0))
