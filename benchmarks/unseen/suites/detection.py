"""PaddleDetection's Trainer on YOLOv3 with a thin MobileNet: detection.py healthy|callback|metric|transform."""

import json
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import paddle
import yaml
from PIL import Image, ImageDraw
from ppdet.core.workspace import load_config
from ppdet.data import transform
from ppdet.engine import Trainer
from ppdet.engine.callbacks import Callback
from ppdet.metrics import Metric

EPOCHS = 10
SIDE = 160
COLOURS = ["red", "green", "blue"]
ANCHORS = [[10, 14], [16, 12], [20, 24], [30, 22], [28, 40], [44, 36], [48, 60], [66, 50], [80, 80]]
MASKS = [[6, 7, 8], [3, 4, 5], [0, 1, 2]]


class WeightDrift(Callback):
    """Log how far the backbone's weights have moved in the last ten steps."""

    def __init__(self, trainer):
        super().__init__(trainer)
        self.watched = trainer.model.backbone.parameters()
        self.snapshots = []

    def on_step_end(self, status):
        if status["mode"] == "train":
            weights = np.concatenate([parameter.numpy().ravel() for parameter in self.watched])
            self.snapshots.append(weights)
            if len(self.snapshots) % 10 == 0:
                print(f"drift {np.abs(self.snapshots[-1] - self.snapshots[-10]).mean():.2g}")


class EmptyImages(Metric):
    """Count the images with no confident box, and set them aside for a gallery of misses."""

    def __init__(self):
        self.gallery = []
        self.misses = 0

    def reset(self):
        self.misses = 0

    def update(self, inputs, outputs):
        if not (outputs["bbox"].numpy()[:, 1] > 0.99).any():
            self.misses += len(inputs["image"])
            self.gallery.append(inputs["image"])

    def log(self):
        print(f"{self.misses} images without a confident box")

    def get_results(self):
        return {}


class BlendEarlier(transform.BaseOperator):
    """Blend a faint copy of an earlier image into each image."""

    def __init__(self):
        super().__init__()
        self.backgrounds = []

    def apply(self, sample, context=None):
        self.backgrounds.append(sample["image"].astype("float32"))
        sample["image"] = (0.9 * sample["image"] + 0.1 * random.choice(self.backgrounds)).astype("uint8")
        return sample


def write_split(folder, split, count):
    images, boxes = [], []
    for number in range(1, count + 1):
        picture = Image.new("RGB", (2 * SIDE, 2 * SIDE), "grey")
        for _ in range(random.randint(1, 3)):
            x, y, width, height = (random.randint(30, SIDE - 1) for _ in range(4))
            kind = random.randrange(len(COLOURS))
            ImageDraw.Draw(picture).rectangle([x, y, x + width, y + height], COLOURS[kind])
            box = {"image_id": number, "category_id": kind + 1, "bbox": [x, y, width, height]}
            boxes.append({**box, "id": len(boxes) + 1, "area": width * height, "iscrowd": 0})
        picture.save(folder / f"{split}{number}.jpg")
        images.append({"id": number, "file_name": f"{split}{number}.jpg", "width": 2 * SIDE, "height": 2 * SIDE})
    categories = [{"id": kind + 1, "name": name} for kind, name in enumerate(COLOURS)]
    coco = {"info": {}, "images": images, "annotations": boxes, "categories": categories}
    (folder / f"{split}.json").write_text(json.dumps(coco))
    return {"name": "COCODataSet", "dataset_dir": str(folder), "image_dir": "", "anno_path": f"{split}.json"}


def configure(folder, mode):
    decode = [{"Decode": {}}, {"Resize": {"target_size": [SIDE, SIDE], "keep_ratio": False}}]
    finish = [{"NormalizeImage": {"mean": [0.5] * 3, "std": [0.25] * 3}}, {"Permute": {}}]
    augment = [{"RandomFlip": {}}, *([{"BlendEarlier": {}}] if mode == "transform" else [])]
    boxes = [{"NormalizeBox": {}}, {"PadBox": {"num_max_boxes": 6}}, {"BboxXYXY2XYWH": {}}]
    targets = {"Gt2YoloTarget": {"anchors": ANCHORS, "anchor_masks": MASKS, "downsample_ratios": [32, 16, 8]}}
    fields = ["image", "gt_bbox", "gt_class", "is_crowd"]
    settings = {
        "architecture": "YOLOv3",
        "YOLOv3": {
            "backbone": "MobileNet",
            "neck": "PPYOLOTinyFPN",
            "yolo_head": "YOLOv3Head",
            "post_process": "BBoxPostProcess",
        },
        "MobileNet": {"scale": 0.25, "feature_maps": [4, 6, 13]},
        "PPYOLOTinyFPN": {"detection_block_channels": [96, 64, 48]},
        "YOLOv3Head": {"anchors": ANCHORS, "anchor_masks": MASKS, "loss": "YOLOv3Loss"},
        "BBoxPostProcess": {"decode": {"name": "YOLOBox"}, "nms": {"name": "MultiClassNMS", "keep_top_k": 20}},
        "LearningRate": {
            "base_lr": 1e-4,
            "schedulers": [{"name": "PiecewiseDecay", "milestones": [EPOCHS], "use_warmup": False}],
        },
        "OptimizerBuilder": {"optimizer": {"type": "Momentum", "momentum": 0.9}},
        "TrainDataset": {**write_split(folder, "train", 56), "data_fields": fields},
        "EvalDataset": write_split(folder, "val", 32),
        "TrainReader": {
            "sample_transforms": decode + augment,
            "batch_transforms": [*boxes, *finish, targets],
            "batch_size": 2,
        },
        "EvalReader": {"sample_transforms": decode + finish, "batch_size": 4},
        "TestReader": {"sample_transforms": decode + finish},
        "metric": "COCO",
        "num_classes": len(COLOURS),
        "epoch": EPOCHS,
        "snapshot_epoch": 1,
        "log_iter": 8,
        # Workers start afresh with each epoch, which would empty the blend's backgrounds.
        "worker_num": 0 if mode == "transform" else 1,
        "save_dir": str(folder / "checkpoints"),
        "output_eval": str(folder),
        "use_gpu": False,
        "use_npu": False,
        "use_mlu": False,
    }
    (folder / "yolo.yml").write_text(yaml.safe_dump(settings))
    return load_config(str(folder / "yolo.yml"))


class AddMetric(Callback):
    """Register a metric after the trainer has rebuilt its own list for the first evaluation."""

    def __init__(self, trainer, metric):
        super().__init__(trainer)
        self.pending = [metric]

    def on_step_begin(self, status):
        if status["mode"] == "eval" and self.pending:
            self.model.register_metrics([self.pending.pop()])


def main(mode):
    random.seed(0)
    np.random.seed(0)
    paddle.seed(0)
    transform.BlendEarlier = BlendEarlier  # readers look their operators up here by name
    with tempfile.TemporaryDirectory() as folder:
        trainer = Trainer(configure(Path(folder), mode), mode="train")
        if mode == "callback":
            trainer.register_callbacks([WeightDrift(trainer)])
        if mode == "metric":
            trainer.register_callbacks([AddMetric(trainer, EmptyImages())])
        print("training")
        trainer.train(validate=True)
        print("done")


if __name__ == "__main__":
    if sys.argv[1:] not in (["healthy"], ["callback"], ["metric"], ["transform"]):
        sys.exit(__doc__)
    main(sys.argv[1])
