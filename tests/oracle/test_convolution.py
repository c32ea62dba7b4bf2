"""ww_convolution against torch.nn.functional.conv2d and autograd.

Library: convolution column_sum
"""

import torch
from bridge import Trial
from test_pooling import nhwc


def check(trial: Trial) -> None:
    pick = trial.chance.randint
    taps = (pick(1, 5), pick(1, 5))
    stride = (pick(1, 3), pick(1, 3))
    padding = (pick(0, 3), pick(0, 3))
    batch, height, width = trial.size(3), pick(taps[0], 10), pick(taps[1], 10)
    channels, filters = (
        (pick(24, 70), pick(24, 70)) if trial.number % 2 else (pick(1, 9), pick(1, 20))
    )

    x = trial.random(batch, channels, height, width)
    weight = trial.random(filters, channels, *taps, scale=(channels * taps[0] * taps[1]) ** -0.5)
    bias = trial.random(filters)
    y = torch.nn.functional.conv2d(x, weight, bias, stride, padding)
    grad_y = trial.random(*y.shape)
    grad_x, grad_weight, grad_bias = torch.autograd.grad(y, (x, weight, bias), grad_y)

    expected = dict(
        output=nhwc(y), grad_input=nhwc(grad_x), grad_weight=nhwc(grad_weight), grad_bias=grad_bias
    )
    written = dict(
        output=trial.output(*nhwc(y).shape),
        grad_input=trial.output(*nhwc(x).shape),
        grad_weight=trial.output(*nhwc(weight).shape, dtype=torch.float32),
        grad_bias=trial.output(filters, dtype=torch.float32),
    )
    args = dict(
        batch=batch,
        height=height,
        width=width,
        channels=channels,
        filters=filters,
        filter_height=taps[0],
        filter_width=taps[1],
        stride_height=stride[0],
        stride_width=stride[1],
        padding_height=padding[0],
        padding_width=padding[1],
        input=trial.upload(nhwc(x)),
        weight=trial.upload(nhwc(weight)),
        bias=trial.upload(bias),
        grad_output=trial.upload(nhwc(grad_y)),
        **written,
    )
    trial.call("ww_convolution_forward", **args)
    trial.call("ww_convolution_backward", **args)
    for name, buffer in written.items():
        trial.compare(name, buffer, expected[name], error=1e-5)
