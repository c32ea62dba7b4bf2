"""The five architectures in plain PyTorch, on parameters with the library's names and layouts."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor


@dataclass
class Twin:
    """Calling it gives the scores, with a row for each label."""

    kind: str
    parameters: dict[str, Tensor]
    layers: int
    heads: int
    dropout: float = 0
    is_training: bool = True

    def __call__(self, inputs: Tensor) -> Tensor:
        forward: Callable[[Tensor], Tensor] = getattr(self, self.kind)
        return forward(inputs).flatten(0, -2)

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.parameters[f"{name}.weight"], self.parameters[f"{name}.bias"]

    def dense(self, name: str, x: Tensor) -> Tensor:
        weight, bias = self.pair(name)
        return F.linear(x, weight.T, bias)

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *self.pair(name))

    def drop(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.dropout, self.is_training)

    def standardise(self, images: Tensor) -> Tensor:
        return (images - self.parameters["input.mean"]) * self.parameters["input.scale"]

    def mlp(self, images: Tensor) -> Tensor:
        x = self.standardise(images).flatten(1)
        for i in range(self.layers):
            x = self.drop(F.relu(self.dense(f"hidden.{i}", x)))
        return F.linear(x, *self.pair("head"))

    def cnn(self, images: Tensor) -> Tensor:
        x = self.standardise(images).permute(0, 3, 1, 2)
        for i in range(self.layers):
            weight, bias = self.pair(f"stage.{i}.conv")
            x = F.conv2d(x, weight.permute(0, 3, 1, 2), bias, padding=1)
            norm = f"stage.{i}.norm"
            mean, variance = (self.parameters[f"{norm}.running_{s}"] for s in ("mean", "var"))
            x = F.batch_norm(x, mean, variance, *self.pair(norm), training=self.is_training)
            x = F.max_pool2d(F.relu(x), 2)
        x = self.drop(F.relu(self.dense("hidden", x.permute(0, 2, 3, 1).flatten(1))))
        return F.linear(x, *self.pair("head"))

    def gru(self, tokens: Tensor) -> Tensor:
        x = F.embedding(tokens, self.parameters["embedding.weight"])
        for i in range(self.layers):
            layer = torch.nn.GRU(x.shape[-1], x.shape[-1], batch_first=True, device="meta")
            names = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            weights = {f"{name}_l0": self.parameters[f"gru.{i}.{name}"] for name in names}
            x = self.drop(torch.func.functional_call(layer, weights, x)[0])
        return F.linear(x, *self.pair("head"))

    def transformer(self, tokens: Tensor, is_real: Tensor | None) -> Tensor:
        batch, length = tokens.shape
        mask = None if is_real is None else is_real[:, None, None, :]
        x = F.embedding(tokens, self.parameters["wte.weight"])
        x = self.drop(x + self.parameters["wpe.weight"][:length])
        for i in range(self.layers):
            qkv = self.dense(f"h.{i}.attn.c_attn", self.norm(f"h.{i}.ln_1", x))
            q, k, v = qkv.view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4).unbind()
            y = F.scaled_dot_product_attention(q, k, v, mask, is_causal=mask is None)
            x = x + self.drop(self.dense(f"h.{i}.attn.c_proj", y.transpose(1, 2).flatten(2)))
            y = self.dense(f"h.{i}.mlp.c_fc", self.norm(f"h.{i}.ln_2", x))
            x = x + self.drop(self.dense(f"h.{i}.mlp.c_proj", F.gelu(y, approximate="tanh")))
        return self.norm("ln_f", x)

    def gpt(self, tokens: Tensor) -> Tensor:
        return F.linear(self.transformer(tokens, None), self.parameters["wte.weight"])

    def encoder(self, tokens: Tensor) -> Tensor:
        is_real = tokens >= 0
        x = self.transformer(tokens.clamp(min=0), is_real) * is_real[..., None]
        return F.linear(x.sum(1) / is_real.sum(1, keepdim=True), *self.pair("head"))

    def groups(self, weight_decay: float) -> list[dict[str, object]]:
        """For an optimiser: only matrices decay."""
        trained = [tensor for tensor in self.parameters.values() if tensor.requires_grad]
        return [
            {"params": [t for t in trained if t.dim() > 1], "weight_decay": weight_decay},
            {"params": [t for t in trained if t.dim() == 1], "weight_decay": 0},
        ]
