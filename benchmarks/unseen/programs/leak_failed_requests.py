"""Classify uploaded photographs and count the kinds of failure for a status page."""

import collections
import io

import numpy as np
import paddle
from paddle import nn
from PIL import Image

REQUESTS = 700
paddle.seed(7)
rng = np.random.default_rng(7)
model = nn.Sequential(
    nn.Conv2D(3, 32, 3, 2), nn.ReLU(), nn.Conv2D(32, 64, 3, 2), nn.AdaptiveAvgPool2D(1), nn.Flatten(), nn.Linear(64, 5)
)
model.eval()


def upload():
    picture = Image.fromarray(rng.integers(256, size=(8, 8, 3), dtype="uint8")).resize((256, 256))
    body = io.BytesIO()
    picture.convert("CMYK" if rng.random() < 0.1 else "RGB").save(body, "JPEG")
    return body.getvalue()


def classify(body):
    pixels = np.asarray(Image.open(io.BytesIO(body)), dtype="float32")
    if pixels.shape[-1] != 3:
        raise ValueError(f"expected 3 channels, got {pixels.shape[-1]}")
    with paddle.no_grad():
        return int(model(paddle.to_tensor(pixels.transpose(2, 0, 1)[None] / 255)).argmax())


answers = collections.Counter()
failures = collections.defaultdict(list)
print("serving")
for _ in range(REQUESTS):
    try:
        answers[classify(upload())] += 1
    except ValueError as error:
        failures[type(error).__name__].append(error)
print(dict(answers), {kind: len(errors) for kind, errors in failures.items()})
