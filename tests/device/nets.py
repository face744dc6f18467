"""Trains a small network for a few steps: nets.py NET DEVICE BATCH"""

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


net, device, batch = sys.argv[1], sys.argv[2], int(sys.argv[3])
paddle.set_device(device)
model, shape = globals()[net]()
optimizer = paddle.optimizer.Adam(parameters=model.parameters())
for _ in range(4):
    inputs = paddle.to_tensor(np.ones([batch, *shape], "float32"))
    labels = paddle.to_tensor(np.zeros([batch], "int64"))
    loss = nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
    optimizer.clear_grad()
