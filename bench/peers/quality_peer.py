"""PyTorch on a recipe of ours: the same first parameters, examples, optimiser and schedule, in bf16
with fp32 parameters. The order of the examples and the dropout masks are its own."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor
from twins import Twin

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STATISTICS = ("input.mean", "input.scale", "running_mean", "running_var")


def facts() -> dict[str, str]:
    device = torch.cuda.get_device_name() if DEVICE == "cuda" else "The CPU"
    return {"device": device, "pytorch": str(torch.__version__)}


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    with safe_open(path, "pt", DEVICE) as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, file.metadata()


class Examples:
    """An example is named by its number, or in a stream of tokens by where it starts."""

    def __init__(self, tensors: dict[str, Tensor], part: str, length: int) -> None:
        self.values, self.length = tensors[f"{part}.values"], length
        self.labels, self.starts = (tensors.get(f"{part}.{name}") for name in ("labels", "starts"))
        self.places = torch.arange(length, device=DEVICE)

    def tokens(self, starts: Tensor, ends: Tensor | int) -> Tensor:
        places = starts[:, None] + self.places
        return self.values[places.clamp(max=len(self.values) - 1)].long().where(places < ends, -1)

    def batch(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        if self.labels is None:
            end = len(self.values)
            return self.tokens(chosen, end).clamp(min=0), self.tokens(chosen + 1, end).flatten()
        if self.starts is None:
            return self.values[chosen].float(), self.labels[chosen].long()
        inputs = self.tokens(self.starts[chosen], self.starts[chosen + 1][:, None])
        return inputs, self.labels[chosen].long()

    def in_order(self) -> Tensor:
        if self.labels is None:
            return torch.arange(0, len(self.values) - 1, self.length, device=DEVICE)
        return torch.arange(len(self.labels), device=DEVICE)

    def epoch(self) -> Tensor:
        chosen = self.in_order()
        if self.labels is None:
            chosen = chosen[:-2] + int(torch.randint(self.length, ()))
        return chosen[torch.randperm(len(chosen))]


def rates(config: dict[str, str], steps: int) -> Iterator[float]:
    peak, warmup = float(config["learning_rate"]), round(float(config["warmup"]) * steps)
    final = peak * float(config["final_rate"])
    for step in range(1, steps + 1):
        cosine = math.cos(math.pi * (step - warmup) / (steps - warmup))
        yield peak * step / warmup if step <= warmup else final + (peak - final) * (1 + cosine) / 2


def replayed(step: Callable[[], None]) -> Iterator[None]:
    """Takes a step each time that it is advanced. After the first few, it replays a graph."""
    for _ in range(3 if DEVICE == "cuda" else 2**40):
        step()
        yield
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        step()
    while True:
        graph.replay()
        yield


def scores(twin: Twin, inputs: Tensor) -> Tensor:
    with torch.autocast(DEVICE, torch.bfloat16, cache_enabled=False):
        return twin(inputs).float()


def train(twin: Twin, examples: Examples, config: dict[str, str], steps: int) -> None:
    batch, max_norm = int(config["batch"]), float(config["max_norm"])
    epochs = math.ceil(steps * batch / len(examples.epoch()))
    order = torch.cat([examples.epoch() for _ in range(epochs)])
    chosen, rate = order[:batch].clone(), torch.zeros((), device=DEVICE)
    optimiser = torch.optim.AdamW(
        twin.groups(float(config["weight_decay"])),
        rate,
        (float(config["beta1"]), float(config["beta2"])),
        fused=True,
        capturable=DEVICE == "cuda",
    )

    def step() -> None:
        optimiser.zero_grad()
        inputs, labels = examples.batch(chosen)
        F.cross_entropy(scores(twin, inputs), labels).backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(twin.parameters.values(), max_norm)
        optimiser.step()

    stepper = replayed(step)
    for these, this_rate in zip(order.split(batch), rates(config, steps), strict=False):
        chosen.copy_(these)
        rate.fill_(this_rate)
        next(stepper)


def measure(twin: Twin, examples: Examples, batch: int) -> dict[str, float]:
    twin.is_training = False
    loss = right = count = 0.0
    for chosen in examples.in_order().split(batch):
        inputs, labels = examples.batch(chosen)
        with torch.no_grad():
            logits = scores(twin, inputs)
        loss += F.cross_entropy(logits, labels, ignore_index=-1, reduction="sum").item()
        right += (logits.argmax(-1) == labels).sum().item()
        count += (labels >= 0).sum().item()
    return {"loss": round(loss / count, 5), "accuracy": round(right / count, 5)}


def follow(start_file: Path, result_file: Path, steps: int) -> dict[str, float]:
    parameters, metadata = read(start_file)
    config = dict(line.split(": ") for line in metadata["config"].splitlines())
    torch.manual_seed(int(config["seed"]))
    if DEVICE == "cuda":
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
    for name, tensor in parameters.items():
        tensor.requires_grad_(not name.endswith(STATISTICS))
    layers, heads, dropout = int(config["layers"]), int(config["heads"]), float(config["dropout"])
    twin = Twin(config["model"], parameters, layers, heads, dropout)
    tensors, length = read(result_file)[0], int(config["context"])
    train(twin, Examples(tensors, "training", length), config, steps)
    return measure(twin, Examples(tensors, "held_out", length), int(config["batch"]))
