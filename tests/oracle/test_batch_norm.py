"""ww_batch_norm against batch_norm, in training and in inference, with its ReLU and its pool."""

import torch
from bridge import Trial
from torch.nn import functional


def pooled(matrix: torch.Tensor, height: int, width: int) -> torch.Tensor:
    images = matrix.view(-1, height, width, matrix.shape[1]).permute(0, 3, 1, 2)
    return functional.max_pool2d(images, 2).permute(0, 2, 3, 1).flatten(0, 2)


def check(trial: Trial) -> None:
    rows, channels = 7 + trial.size(300), trial.size(70)
    height = width = 0
    output_rows = rows
    if trial.number >= 3:
        images, height, width = (trial.chance.randint(2, 7) for _ in range(3))
        rows, output_rows = images * height * width, images * (height // 2) * (width // 2)
    training = trial.number % 3 < 2
    relu = trial.number % 2 == 0
    mean = 0.5 if relu else 200.0
    error = 1e-5 if relu else 1e-4  # a large mean is rounded to fp32
    values = trial.random(rows, channels, mean=mean)
    weight, bias = trial.random(channels), trial.random(channels)
    running_mean = trial.random(channels, mean=mean).detach()
    running_variance = trial.random(channels).detach().abs().add(0.5).float().double()
    upstream = trial.random(output_rows, channels)
    results = {
        "output": trial.output(output_rows, channels),
        "running_mean": trial.upload(running_mean, torch.float32),
        "running_variance": trial.upload(running_variance, torch.float32),
        "grad_input": trial.output(rows, channels),
        "grad_weight": trial.output(channels, dtype=torch.float32),
        "grad_bias": trial.output(channels, dtype=torch.float32),
    }
    args = {
        "rows": rows,
        "channels": channels,
        "training": training,
        "relu": relu,
        "image_height": height,
        "image_width": width,
        "epsilon": 1e-5,
        "momentum": 0.1,
        "input": trial.upload(values),
        "weight": trial.upload(weight),
        "bias": trial.upload(bias),
        "mean": trial.output(channels, dtype=torch.float32),
        "inverse_deviation": trial.output(channels, dtype=torch.float32),
        "grad_output": trial.upload(upstream),
        **results,
    }
    trial.call("ww_batch_norm_forward", **args)
    trial.call("ww_batch_norm_backward", **args)

    output = functional.batch_norm(values, running_mean, running_variance, weight, bias, training)
    output = output.relu() if relu else output
    output = pooled(output, height, width) if height else output
    gradients = torch.autograd.grad(output, (values, weight, bias), upstream)
    expected = (output, running_mean, running_variance, *gradients)
    for (name, got), wanted in zip(results.items(), expected, strict=True):
        trial.compare(name, got, wanted, error)
