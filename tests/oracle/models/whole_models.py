"""Holds whole models against their twins in double precision. Each case is reported as a rung."""

import sys
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

sys.path.append(str(Path(__file__).resolve().parents[1]))
from library import Model, call, configured
from twins import Twin

TYPES = {"fp32": torch.float32, "tf32": torch.half, "bf16": torch.bfloat16, "fp16": torch.half}
# Of a gradient's norm. In 16 bits, a ReLU or a maximum that goes the other way costs far more
# than rounding does.
ERRORS = {"fp32": 2e-5, "tf32": 5e-3, "fp16": 5e-3, "bf16": 4e-2}
KINKED_ERRORS = {"fp32": 2e-5, "tf32": 0.06, "fp16": 0.06, "bf16": 0.2}

IMAGES = dict(image_height=9, image_width=7, image_channels=3, classes=10)
MODELS: dict[str, dict[str, Any]] = {
    "mlp": dict(IMAGES, width=40, layers=2),
    "cnn": dict(IMAGES, width=24, layers=2, channels=8),
    "gru": dict(vocabulary=21, width=32, layers=2, context=9),
    "gpt": dict(vocabulary=21, width=64, heads=2, layers=2, context=9),
    "encoder": dict(vocabulary=21, classes=5, width=32, layers=2, context=9),
}
CASES: list[tuple[str, str, dict[str, Any]]] = [
    *((kind, precision, {}) for kind in MODELS for precision in ("fp32", "bf16")),
    ("mlp", "tf32", dict(width=13, fuse="false")),
    ("mlp", "fp16", dict(layers=0)),
    ("cnn", "fp16", dict(channels=5, layers=1)),
    ("gru", "fp16", dict(width=19, layers=1)),
    ("gpt", "fp16", dict(width=32, recompute="true")),
    ("gpt", "tf32", dict(width=30, heads=3, layers=1, fuse="false")),
    ("encoder", "fp16", dict(layers=1, overlap="false")),
]
BATCH, LENGTH = 5, 7


def random_batch(kind: str, config: Any) -> tuple[Tensor, Tensor]:
    if kind in ("mlp", "cnn"):
        shape = config.image_height, config.image_width, config.image_channels
        inputs = torch.randint(256, (BATCH, *shape)).double()
    else:
        inputs = torch.randint(config.vocabulary, (BATCH, LENGTH))
    if kind == "encoder":
        lengths = torch.tensor([LENGTH, 1, *torch.randint(1, LENGTH, (BATCH - 2,))])
        inputs[torch.arange(LENGTH) >= lengths[:, None]] = -1
    predicts_tokens = kind in ("gru", "gpt")
    labels = torch.randint(
        config.classes or config.vocabulary, (BATCH * LENGTH if predicts_tokens else BATCH,)
    )
    labels[1] = -1
    return inputs, labels


def scatter_parameters(model: Model, dtype: torch.dtype) -> dict[str, Tensor]:
    """Biases of zero and weights of one would hide mistakes. The new values are exact in dtype."""
    parameters = {}
    for name, about in model.about.items():
        values = model.read(name) + 0.05 * torch.randn(about.shape[: about.rank])
        if name.startswith("input."):
            values = values * 100 + 128 if name == "input.mean" else values / 70
        model.write(name, values.to(dtype))
        parameters[name] = values.to(dtype).double().requires_grad_(about.is_trained)
    return parameters


def compare(name: str, got: Tensor, expected: Tensor, error: float, floor: float = 0) -> None:
    distance = (got.double() - expected).norm().item()
    size = max(expected.norm().item(), floor)
    assert distance <= error * size, f"{name} is off by {distance / size:.2g} of its norm"


def check_gradients(model: Model, twin: Twin, batch: tuple[Tensor, Tensor], error: float) -> None:
    expected = F.cross_entropy(twin(batch[0]), batch[1], ignore_index=-1)
    expected.backward()
    compare(
        "the loss", model.run("ww_model_backward", *batch, torch.empty(())), expected, error / 4
    )
    gradients = {name: t.grad for name, t in twin.parameters.items() if t.grad is not None}
    assert gradients.keys() == {name for name, about in model.about.items() if about.is_trained}
    # A bias before a batch norm has a gradient of zero, of which only rounding errors are left.
    typical = torch.stack([gradient.norm() for gradient in gradients.values()]).median().item()
    for name, gradient in gradients.items():
        floor = typical if name.endswith("conv.bias") else 0
        got = model.read(name, "ww_model_read_gradient")
        compare(f"the gradient of {name}", got, gradient, error, floor)
        gradient.copy_(got)  # so that the updates can be compared closely


def check_update(model: Model, twin: Twin, error: float) -> None:
    config = model.config
    groups = twin.groups(config.weight_decay)
    optimiser = torch.optim.AdamW(groups, config.learning_rate, (config.beta1, config.beta2))
    torch.nn.utils.clip_grad_norm_(twin.parameters.values(), config.max_norm)
    optimiser.step()
    call("ww_model_update", model.handle)
    for name, tensor in twin.parameters.items():
        compare(
            f"the new {name}", model.read(name), tensor, 1e-5 if tensor.requires_grad else error
        )


def check(kind: str, precision: str, settings: dict[str, Any]) -> None:
    # Loss scaling starts too high on purpose, and would skip this first step.
    common = dict(dropout=0, batch=3, steps=0, max_norm=0.5, loss_scaling="false")
    model = Model(configured(kind, MODELS[kind] | common | settings | {"precision": precision}))
    try:
        parameters = scatter_parameters(model, TYPES[precision])
        twin = Twin(kind, parameters, model.config.layers, model.config.heads)
        batch = random_batch(kind, model.config)
        errors = KINKED_ERRORS if kind in ("mlp", "cnn") else ERRORS
        check_gradients(model, twin, batch, errors[precision])
        check_update(model, twin, ERRORS[precision])
        twin.is_training = False
        expected = twin(batch[0]).softmax(-1)
        got = model.run("ww_model_predict", *batch, torch.empty(expected.shape))
        compare("the prediction", got, expected, ERRORS[precision])
    finally:
        model.destroy()


def main() -> int:
    torch.manual_seed(int(dict(text.split("=") for text in sys.argv[1:])["seed"]))
    status = 0
    for kind, precision, settings in CASES:
        try:
            check(kind, precision, settings)
            print(f"rung {kind}-{precision} ok")
        except AssertionError as fault:
            print(f"rung {kind}-{precision} wrong: {fault}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
