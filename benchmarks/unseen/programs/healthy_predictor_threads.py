"""Export a text-line recogniser and serve lines of many widths from a pool of predictors."""

import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
from paddle import inference, nn

ROUNDS = 300
paddle.seed(38)
rng = np.random.default_rng(38)
local = threading.local()


def load(prefix):
    config = inference.Config(f"{prefix}.json", f"{prefix}.pdiparams")
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    with loading:
        local.predictor = inference.create_predictor(config)


def recognise(lines):
    predictor = local.predictor
    predictor.get_input_handle(predictor.get_input_names()[0]).copy_from_cpu(lines)
    predictor.run()
    return predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu().argmax(1)


loading = threading.Lock()
network = nn.Sequential(
    nn.Conv2D(1, 32, 3, padding=1), nn.ReLU(), nn.Conv2D(32, 64, 3, 2, 1), nn.ReLU(), nn.Conv2D(64, 40, (16, 1))
)
network.eval()
with tempfile.TemporaryDirectory() as folder:
    prefix = f"{folder}/recogniser"
    paddle.jit.save(network, prefix, input_spec=[paddle.static.InputSpec([None, 1, 32, None])])
    characters = 0
    print("serving")
    with ThreadPoolExecutor(2, initializer=load, initargs=(prefix,)) as pool:
        for _ in range(ROUNDS):
            requests = [rng.random((4, 1, 32, 8 * rng.integers(4, 64)), dtype="float32") for _ in range(6)]
            characters += sum(text.size for text in pool.map(recognise, requests))
        print(f"{characters} characters")
