"""ww_decode_step, a token at a time, against a GPT's whole forward pass in PyTorch."""

import ctypes
from typing import Any

import headers
import torch
from bridge import Trial, converted, invoke
from torch.nn import functional

Layer = dict[str, torch.Tensor]


def new_dense(trial: Trial, inputs: int, outputs: int) -> Layer:
    weight = trial.random(inputs, outputs, scale=inputs**-0.5)
    return {"weight": weight, "bias": trial.random(outputs, scale=0.2)}


def new_norm(trial: Trial, width: int) -> Layer:
    weight = trial.random(width, scale=0.2, mean=1)
    return {"weight": weight, "bias": trial.random(width, scale=0.2)}


def new_block(trial: Trial, width: int, hidden: int) -> dict[str, Layer]:
    return {
        "attention_norm": new_norm(trial, width),
        "qkv": new_dense(trial, width, 3 * width),
        "out": new_dense(trial, width, width),
        "mlp_norm": new_norm(trial, width),
        "up": new_dense(trial, width, hidden),
        "down": new_dense(trial, hidden, width),
    }


def dense(x: torch.Tensor, layer: Layer) -> torch.Tensor:
    return x @ layer["weight"] + layer["bias"]


def norm(x: torch.Tensor, layer: Layer) -> torch.Tensor:
    return functional.layer_norm(x, x.shape[-1:], layer["weight"], layer["bias"])


def run_block(x: torch.Tensor, block: dict[str, Layer], heads: int) -> torch.Tensor:
    qkv = dense(norm(x, block["attention_norm"]), block["qkv"])
    query, key, value = qkv.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    x = x + dense(attended.transpose(1, 2).flatten(2), block["out"])
    hidden = functional.gelu(dense(norm(x, block["mlp_norm"]), block["up"]), approximate="tanh")
    return x + dense(hidden, block["down"])


def uploaded(trial: Trial, layer: Layer) -> dict[str, Any]:
    return {name: trial.upload(tensor) for name, tensor in layer.items()}


def check(trial: Trial) -> None:
    batch, vocabulary, context = trial.size(9), trial.size(100), 4
    heads, hidden = trial.size(3), trial.size(150)
    width = heads * (7 + trial.size(40))
    table, places = trial.random(vocabulary, width), trial.random(context, width)
    blocks = [new_block(trial, width, hidden) for _ in range(2)]
    final_norm = new_norm(trial, width)
    tokens = torch.randint(vocabulary, (batch, context))
    x = table[tokens] + places
    for block in blocks:
        x = run_block(x, block, heads)
    expected = norm(x, final_norm) @ table.T

    kind = headers.ctype("ww_decode_block")
    on_device = [{name: uploaded(trial, layer) for name, layer in b.items()} for b in blocks]
    array = (kind * len(blocks))(*(converted(kind, block) for block in on_device))
    args: dict[str, Any] = {
        "type": trial.type_name,
        "batch": batch,
        "vocabulary": vocabulary,
        "context": context,
        "width": width,
        "heads": heads,
        "hidden": hidden,
        "depth": len(blocks),
        "token_table": trial.upload(table),
        "position_table": trial.upload(places),
        "blocks": ctypes.addressof(array),
        "final_norm": uploaded(trial, final_norm),
        "positions": trial.upload(torch.zeros(batch, dtype=torch.int32)),
        "logits": trial.output(batch, vocabulary, dtype=torch.float32),
        "stream": None,
    }
    for name in ("packed", "cache", "workspace"):
        args[name] = trial.output(invoke(f"ww_decode_{name}_bytes", args), dtype=torch.int8)
    args["workspace_bytes"] = args["workspace"].like.numel()
    assert invoke("ww_decode_pack", args) == 0
    for position in range(context):
        assert invoke("ww_decode_step", {**args, "tokens": trial.upload(tokens[:, position])}) == 0
        error = 1e-5 + 3 * torch.finfo(trial.dtype).eps
        trial.compare("logits", args["logits"], expected[:, position], error)
