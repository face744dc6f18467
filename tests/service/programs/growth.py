"""Growth that no Python object holds: `growth.py CAUSE [repaired]`. Prints its anonymous RAM at the end, in bytes."""

import ctypes
import mmap
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import paddle
from engine import infer, make_predictor

cause, is_repaired = sys.argv[1], "repaired" in sys.argv
random.seed(0)


def image(height, width):
    return np.ones((1, 3, height, width), "float32")


def finish():
    _, resident, of_files, *_ = map(int, Path("/proc/self/statm").read_text().split())
    print((resident - of_files) * mmap.PAGESIZE)


def onednn():
    """Repaired by ONEDNN_PRIMITIVE_CACHE_CAPACITY=0."""
    predictor = make_predictor(with_onednn=True)
    for _ in range(300):
        infer(predictor, image(random.randint(32, 64), random.randint(64, 200)))
    finish()


def predictor_buffers():
    predictor = make_predictor()
    for request in range(120):
        side = 64 if is_repaired or request % 10 < 9 else 8 * request
        infer(predictor, image(side, side))
    for _ in range(20):
        infer(predictor, image(64, 64))
        time.sleep(0.1)
    finish()


def new_predictors():
    predictor = make_predictor(with_onednn=True)
    for _ in range(300):
        infer(predictor if is_repaired else predictor.clone(), image(32, 32))
    finish()


def retrace():
    global net
    net = paddle.nn.Sequential(paddle.nn.Conv2D(3, 8, 3), paddle.nn.ReLU(), paddle.nn.Conv2D(8, 8, 3))
    spec = [paddle.static.InputSpec([1, 3, None, None])] if is_repaired else None
    net = paddle.jit.to_static(net, input_spec=spec, full_graph=True)
    net.eval()
    for request in range(100):
        net(paddle.to_tensor(image(16, 16 + request)))
    finish()


def arenas():
    """Repaired by MALLOC_ARENA_MAX=2. Each thread decodes a large upload in its turn."""
    predictor, threads = make_predictor(), [ThreadPoolExecutor(1) for _ in range(12)]

    def serve(megabytes):
        upload = np.ones(megabytes * 2**20, "uint8")
        return float(upload[-1] + infer(predictor, image(64, 64)).sum())

    serve(24)
    for request in range(200):
        threads[request // 4 % 12].submit(serve, 20).result()
        time.sleep(0.02)
    finish()


def fragmentation():
    """The few rows that a request keeps lie between those that it frees."""
    predictor, kept = make_predictor(), []
    for request in range(60):
        infer(predictor, image(64, 64))
        if request == 10:
            rows = [bytes([1]) * 50_000 for _ in range(3000)]
            kept += rows[::-100]
            del rows
        time.sleep(0.02)
    if is_repaired:
        ctypes.CDLL(None).malloc_trim(0)
    finish()


def native():
    predictor, library = make_predictor(), ctypes.CDLL(sys.argv[2])
    for _ in range(500):
        infer(predictor, image(64, 64))
        library.decode_secret_format(100_000)  # calls
        time.sleep(0.01)
    finish()


globals()[cause]()
