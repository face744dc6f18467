import random
import tempfile

import numpy as np
import paddle
from paddle import inference, nn


def block(before, after, stride):
    return [nn.Conv2D(before, after, 3, stride, 1), nn.BatchNorm2D(after), nn.ReLU()]


net = nn.Sequential(*block(3, 16, 2), *block(16, 32, 1), *block(32, 64, 2), *block(64, 64, 1), nn.Conv2D(64, 8, 1))
net.eval()
with tempfile.TemporaryDirectory() as folder:
    paddle.jit.save(net, folder + "/m", input_spec=[paddle.static.InputSpec([1, 3, None, None], "float32", "x")])
    config = inference.Config(folder + "/m.json", folder + "/m.pdiparams")
    config.disable_gpu()
    config.disable_glog_info()
    config.enable_mkldnn()
    predictor = inference.create_predictor(config)

random.seed(0)
for _ in range(190):
    image = np.zeros((1, 3, random.randint(32, 96), random.randint(64, 400)), "float32")
    predictor.get_input_handle("x").copy_from_cpu(image)
    predictor.run()
    predictor.get_output_handle(predictor.get_output_names()[0]).copy_to_cpu()
