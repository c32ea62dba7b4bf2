"""The library's models in PyTorch. The GPT's parts have the names that GPT-2's files give them."""

import torch
import torch.nn.functional as functional
from torch import Tensor, nn

HEAD_SIZE = 64

Cache = list[Tensor]  # a block's keys and its values


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.c_attn, self.c_proj = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor, cache: Cache | None) -> Tensor:
        batch, length, _ = x.shape
        heads = self.c_attn(x).view(batch, length, 3, -1, HEAD_SIZE)
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        if cache is not None:
            cache[0][:, :, -1:], cache[1][:, :, -1:] = key, value
            key, value = cache
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=cache is None)
        output: Tensor = self.c_proj(mixed.transpose(1, 2).reshape(x.shape))
        return output


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = Attention(width)
        self.mlp = nn.Sequential()
        self.mlp.add_module("c_fc", nn.Linear(width, 4 * width))
        self.mlp.add_module("gelu", nn.GELU("tanh"))
        self.mlp.add_module("c_proj", nn.Linear(4 * width, width))

    def forward(self, x: Tensor, cache: Cache | None) -> Tensor:
        x = x + self.attn(self.ln_1(x), cache)
        x = x + self.mlp(self.ln_2(x))
        return x


class Gpt(nn.Module):
    def __init__(self, vocabulary: int, context: int, width: int, layers: int) -> None:
        super().__init__()
        self.wte, self.wpe = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.h = nn.ModuleList(Block(width) for _ in range(layers))
        self.ln_f = nn.LayerNorm(width)
        for table in (self.wte, self.wpe):
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, ids: Tensor, caches: list[Cache] | None = None) -> Tensor:
        x = self.wte(ids) + self.wpe.weight[: ids.shape[1]]
        for i, block in enumerate(self.h):
            x = block(x, caches[i] if caches else None)
        return functional.linear(self.ln_f(x), self.wte.weight).flatten(0, 1)


def mlp(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 10))


def cnn(width: int) -> nn.Module:
    network = nn.Sequential()
    for inputs, outputs in ((1, 32), (32, 64)):
        network.extend([nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)])
        network.extend([nn.ReLU(), nn.MaxPool2d(2)])
    network.extend([nn.Flatten(), nn.Linear(7 * 7 * 64, width), nn.ReLU(), nn.Linear(width, 10)])
    for parameter in network.parameters():
        if parameter.dim() == 4:
            parameter.data = parameter.data.to(memory_format=torch.channels_last)
    return network
