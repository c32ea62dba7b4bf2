"""The rows of bench/models."""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    kind: str  # mlp, cnn, gpt, gpt2 (which starts from a folder of weights) or generate
    batch: int
    steps: int  # that are timed
    width: int = 768
    layers: int = 12
    context: int = 1024

    def __str__(self) -> str:
        return self.name


# The library's cache grows from nothing to twice this, and the peer's stays at this.
MEAN_POSITION = 256

CASES = [
    Case("MLP 784-256-10, batch 256", "mlp", 256, 6000, width=256, layers=1),
    Case("CNN, batch 256", "cnn", 256, 1000, width=128, layers=2),
    Case("GPT 10.7M, 64 x 256", "gpt", 64, 1000, width=384, layers=6, context=256),
    Case("GPT 19M (width 512), 64 x 256", "gpt", 64, 300, width=512, layers=6, context=256),
    Case("GPT 10.7M, 50 x 300", "gpt", 50, 400, width=384, layers=6, context=300),
    Case("GPT-2 124M, 16 x 1024", "gpt2", 16, 30),
    Case("GPT-2 124M generates, batch 1", "generate", 1, 2 * MEAN_POSITION),
    Case("GPT-2 124M generates, batch 8", "generate", 8, 2 * MEAN_POSITION),
]
