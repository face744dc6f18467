"""PaddleSeg's own trainer on FastSCNN. The leak is in a transform, which runs in the workers."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
from paddleseg import transforms
from paddleseg.core import train
from paddleseg.datasets import Dataset
from paddleseg.models import FastSCNN
from paddleseg.utils import metrics
from PIL import Image

LEAKS = "--leak" in sys.argv
CLASSES, BATCH, STEPS_BETWEEN_SAVES = 19, 2, 100


class CachedDecode:
    def __init__(self):
        self.cache = {}

    def __call__(self, data):
        if LEAKS:
            self.cache[len(self.cache)] = data["img"].copy()  # planted
        return data


# PaddleSeg 2.8's own loss and `calculate_area` raise on Paddle 3.
class Loss(paddle.nn.Layer):
    def forward(self, logits, labels):
        return paddle.nn.functional.cross_entropy(logits.transpose([0, 2, 3, 1]), labels).reshape([1])


def calculate_area(predicted, labels, classes, ignore_index=255):
    predicted, labels = predicted.numpy().ravel(), labels.numpy().ravel()
    pixels = (predicted[predicted == labels], predicted, labels)
    return [paddle.to_tensor(np.bincount(each, minlength=classes)) for each in pixels]


def listing(folder, name, count):
    for index in range(4):
        labels = np.kron(np.random.randint(0, CLASSES, (4, 4)), np.ones((64, 64))).astype("uint8")
        Image.fromarray(labels).save(folder / f"{name}{index}.png")
        Image.fromarray(np.dstack([labels * 13, 255 - labels * 13, labels * 7])).save(folder / f"{name}{index}.jpg")
    (folder / name).write_text("".join(f"{name}{row % 4}.jpg {name}{row % 4}.png\n" for row in range(count)))
    return str(folder / name)


metrics.calculate_area = calculate_area


def main(count):
    with tempfile.TemporaryDirectory() as root:
        steps = [
            CachedDecode(),
            transforms.Resize((128, 128)),
            transforms.RandomHorizontalFlip(),
            transforms.Normalize(),
        ]
        model = FastSCNN(CLASSES, enable_auxiliary_loss=False)
        train(
            model,
            Dataset("train", root, steps, CLASSES, train_path=listing(Path(root), "train", BATCH * count)),
            Dataset("val", root, [transforms.Normalize()], CLASSES, val_path=listing(Path(root), "val", 6)),
            paddle.optimizer.Momentum(0.01, parameters=model.parameters()),
            save_dir=f"{root}/output",
            iters=count,
            batch_size=BATCH,
            save_interval=STEPS_BETWEEN_SAVES,
            num_workers=2,
            losses={"types": [Loss()], "coef": [1]},
        )


if __name__ == "__main__":
    main(int(sys.argv[1]))
