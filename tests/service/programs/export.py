import paddle
from paddle import nn


def block(before, after, stride):
    return [nn.Conv2D(before, after, 3, stride, 1), nn.BatchNorm2D(after), nn.ReLU()]


paddle.seed(0)
net = nn.Sequential(*block(3, 16, 2), *block(16, 32, 1), *block(32, 32, 1), nn.Conv2D(32, 32, 1))
net.eval()
paddle.jit.save(net, "model", input_spec=[paddle.static.InputSpec([1, 3, None, None], "float32", "x")])
