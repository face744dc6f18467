"""An inference `Predictor` with oneDNN, fed pages of varying shapes. The leak is in the step after it."""

import sys
import tempfile

import numpy as np
import paddle
from paddle import inference, nn

STEPS, LEAKS = int(sys.argv[1]), "--leak" in sys.argv


class TextArea:
    def __init__(self):
        self.heatmaps = []

    def __call__(self, heatmap):
        if LEAKS:
            self.heatmaps.append(heatmap)  # planted
        return (heatmap > 0.5).mean()


layers = [nn.Conv2D(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2D(32, 32, 3, padding=1), nn.ReLU(), nn.Conv2D(32, 1, 1)]
with tempfile.TemporaryDirectory() as folder:
    shape = paddle.static.InputSpec([1, 3, None, None], "float32")
    paddle.jit.save(nn.Sequential(*layers, nn.Sigmoid()), f"{folder}/text", input_spec=[shape])
    config = inference.Config(f"{folder}/text.json", f"{folder}/text.pdiparams")
    config.disable_glog_info()
    config.enable_mkldnn()
    predictor = inference.create_predictor(config)

source = predictor.get_input_handle(predictor.get_input_names()[0])
result = predictor.get_output_handle(predictor.get_output_names()[0])
random, text_area = np.random.default_rng(0), TextArea()
for _ in range(STEPS):
    source.copy_from_cpu(random.random((1, 3, *random.integers(96, 256, size=2)), dtype=np.float32))
    predictor.run()
    text_area(result.copy_to_cpu())
