"""Trains a small network for a few steps: nets.py NET DEVICE BATCH [MODE [CHANGE]]

MODE is eager, compiled, static or evaluating. CHANGE is a row of the JSON's `fit`, whose lines are then run as they
are. The peak of Paddle's own counter is printed at the end.
"""

import contextlib
import json
import sys

import numpy as np
import paddle
from paddle import nn


def convolution(inputs, outputs, stride):
    return nn.Sequential(nn.Conv2D(inputs, outputs, 3, stride, 1, bias_attr=False), nn.BatchNorm2D(outputs), nn.ReLU())


def conv_net():
    stages = [convolution(3, 16, 1), convolution(16, 16, 1), convolution(16, 32, 2), convolution(32, 64, 2)]
    return nn.Sequential(*stages, nn.Flatten(), nn.Linear(64 * 8 * 8, 128), nn.ReLU(), nn.Linear(128, 10)), [3, 32, 32]


def transformer():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(64, 4, 256), 3)
    return nn.Sequential(encoder, nn.Flatten(), nn.Linear(64 * 64, 10)), [64, 64]


def resnet():
    return paddle.vision.models.resnet18(num_classes=10), [3, 96, 96]


def mlp():
    layers = [layer for _ in range(4) for layer in (nn.Linear(1024, 1024), nn.GELU())]
    return nn.Sequential(*layers, nn.Linear(1024, 10)), [1024]


def inputs_of(rows):
    return np.ones([rows, *shape], "float32"), np.zeros([rows], "int64")


def loss_of(rows):
    inputs, labels = map(paddle.to_tensor, inputs_of(rows))
    return nn.functional.cross_entropy(model(inputs), labels)


net, device, batch_size, mode, change = [*sys.argv[1:], *["eager", "{}"][len(sys.argv) - 4 :]]
batch_size, change = int(batch_size), json.loads(change)
kind, lines, evaluated_rows = change.get("kind", ""), change.get("lines", ""), 3 * batch_size
each_step, evaluating = "loss.backward(); optimizer.step(); optimizer.clear_grad()", contextlib.nullcontext
if mode == "static":
    paddle.enable_static()
paddle.set_device(device)
model, shape = globals()[net]()
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
if kind == "batch":
    lines, _, accumulating = lines.partition("\n")
    each_step = accumulating or each_step
elif kind.startswith("amp"):
    lines, _, each_step = lines.partition("with ")
    each_step = "with " + each_step.replace("...", "loss_of(batch_size)")
elif kind == "no_grad":
    lines, evaluating = "", eval(lines.removeprefix("with ").removesuffix("():"))

if mode == "static":
    feeds = paddle.static.data("x", [None, *shape]), paddle.static.data("y", [None], "int64")
    loss = nn.functional.cross_entropy(model(feeds[0]), feeds[1])
    exec(lines)
    if kind != "optimizer":
        optimizer.minimize(loss)
    executor = paddle.static.Executor()
    executor.run(paddle.static.default_startup_program())
    for _ in range(4):
        executor.run(feed=dict(zip("xy", inputs_of(batch_size), strict=True)), fetch_list=[loss])
else:
    exec(lines)
    if mode == "compiled":
        model = paddle.jit.to_static(model, full_graph=True)
    for step in range(4 * (change.get("accumulation") or 1)):  # noqa: B007 - the pasted lines use it
        if not kind.startswith("amp"):
            loss = loss_of(batch_size)
        exec(each_step)
if mode == "evaluating":
    model.eval()
    for _ in range(4):
        with evaluating():
            float(loss_of(evaluated_rows))
    model.train()
    for _ in range(2):
        loss_of(batch_size).backward()
        optimizer.step()
core = paddle.base.core
print((core.host_memory_stat_peak_value if device == "cpu" else core.device_memory_stat_peak_value)("Allocated", 0))
