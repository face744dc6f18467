"""PaddleSeg's train() on an FCN over a small HRNet: segmentation.py healthy|callback|metric|transform.

PaddleSeg has no callbacks or metric objects, so a forward hook and a loss stand in for them.
"""

import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from paddleseg import transforms
from paddleseg.core import train
from paddleseg.datasets import Dataset
from paddleseg.models import FCN
from paddleseg.models.backbones import HRNet_W18_Small_V1
from paddleseg.utils import metrics
from PIL import Image, ImageDraw

ITERATIONS = 184
SIDE = 128
COLOURS = ["grey", "red", "green", "blue", "yellow", "white"]


class PreviewHook:
    """Pair each training batch with its predicted masks, for a preview of the latest ones."""

    def __init__(self):
        self.previews = {}

    def __call__(self, model, inputs, logits):
        if model.training:
            self.previews[len(self.previews)] = (inputs[0].numpy(), logits[0].argmax(1).numpy())


class PixelLoss(paddle.nn.Layer):
    """Cross-entropy with one axis, which the trainer's log needs. PaddleSeg's own fails on Paddle 3."""

    def forward(self, logits, labels):
        return F.cross_entropy(logits.transpose([0, 2, 3, 1]), labels, ignore_index=255).reshape([1])


class PixelLossWithDice(PixelLoss):
    """Also log the mean soft Dice score of the training batches."""

    def __init__(self):
        super().__init__()
        self.dice_sum = 0
        self.batches = 0

    def forward(self, logits, labels):
        truth = F.one_hot(labels, len(COLOURS)).transpose([0, 3, 1, 2])
        overlap = (F.softmax(logits, axis=1) * truth).mean()
        self.dice_sum = self.dice_sum + overlap * len(COLOURS)
        self.batches += 1
        if self.batches % 20 == 0:
            print(f"soft Dice {float(self.dice_sum) / self.batches:.3f}")
        return super().forward(logits, labels)


class RandomVignette:
    """Darken the image away from a random point, reusing the masks already computed."""

    def __init__(self):
        self.masks = {}

    def __call__(self, data):
        height, width = data["img"].shape[:2]
        key = (height, width, random.randrange(height), random.randrange(width))
        if key not in self.masks:
            rows, columns = np.ogrid[:height, :width]
            distance = np.hypot(rows - key[2], columns - key[3])
            self.masks[key] = np.exp(-distance / (4 * SIDE))
        data["img"] = (data["img"] * self.masks[key][..., None]).astype("float32")
        return data


def class_areas(predicted, labels, num_classes, ignore_index=255):
    """Pixels of each class that are right, predicted and labelled."""
    predicted, labels = predicted.numpy().ravel(), labels.numpy().ravel()
    counted = labels != ignore_index
    groups = labels[predicted == labels], predicted[counted], labels[counted]
    return [paddle.to_tensor(np.bincount(group, minlength=num_classes)) for group in groups]


def make_split(folder, split, count, side, steps):
    lines = []
    for number in range(count):
        picture, mask = Image.new("RGB", (side, side), COLOURS[0]), Image.new("L", (side, side))
        for kind in range(1, len(COLOURS)):
            x, y = random.randrange(side), random.randrange(side)
            bounds = [x - side // 6, y - side // 6, x + side // 6, y + side // 6]
            ImageDraw.Draw(picture).ellipse(bounds, COLOURS[kind])
            ImageDraw.Draw(mask).ellipse(bounds, kind)
        picture.save(folder / f"{split}{number}.jpg")
        mask.save(folder / f"{split}{number}.png")
        lines.append(f"{split}{number}.jpg {split}{number}.png\n")
    listing = folder / f"{split}.txt"
    listing.write_text("".join(lines))
    where = {"dataset_root": str(folder), f"{split}_path": str(listing)}
    return Dataset(mode=split, transforms=[*steps, transforms.Normalize()], num_classes=len(COLOURS), **where)


def main(mode):
    random.seed(0)
    np.random.seed(0)
    paddle.seed(0)
    metrics.calculate_area = class_areas  # PaddleSeg 2.8 concatenates scalars here, which Paddle 3 refuses
    augment = [transforms.ResizeStepScaling(0.75, 1.25, 0.25), transforms.RandomHorizontalFlip()]
    if mode == "transform":
        augment.append(RandomVignette())
    augment.append(transforms.RandomPaddingCrop((SIDE, SIDE)))
    model = FCN(len(COLOURS), HRNet_W18_Small_V1())
    if mode == "callback":
        model.register_forward_post_hook(PreviewHook())
    loss = PixelLossWithDice() if mode == "metric" else PixelLoss()
    schedule = paddle.optimizer.lr.PolynomialDecay(0.01, ITERATIONS, power=0.9)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train_set = make_split(folder, "train", 60, 2 * SIDE, augment)
        val_set = make_split(folder, "val", 10, SIDE, [])
        print("training")
        train(
            model,
            train_set,
            val_set,
            paddle.optimizer.Momentum(schedule, parameters=model.parameters()),
            save_dir=str(folder / "checkpoints"),
            iters=ITERATIONS,
            batch_size=2,
            save_interval=ITERATIONS // 8,
            losses={"types": [loss], "coef": [1]},
            keep_checkpoint_max=1,
        )
        print("done")


if __name__ == "__main__":
    if sys.argv[1:] not in (["healthy"], ["callback"], ["metric"], ["transform"]):
        sys.exit(__doc__)
    main(sys.argv[1])
