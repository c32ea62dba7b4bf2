"""The work of each layer, as the library's arguments and as PyTorch's function of the same data."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import torch.nn.functional as functional
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


@dataclass
class Work:
    calls: list[str]
    args: dict[str, Any]
    results: list[Tensor]  # the library's output, and its gradient of each input that has one
    peer: Callable[..., Tensor]
    inputs: list[Tensor]
    upstream: Tensor | None
    bytes: int = 0  # that must be moved
    flops: int = 0
    compiles: bool = True  # otherwise the peer is one call to a tuned kernel each way
    peer_name: str = "eager"
    other_peers: dict[str, Callable[..., Tensor]] = field(default_factory=dict)
    also_without_graph: bool = False
    expected: Callable[[], list[Tensor]] | None = None  # where the peer's results will not do


def passes(operation: str) -> list[str]:
    return [f"ww_{operation}_forward", f"ww_{operation}_backward"]


def random(*shape: int, scale: float = 1, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.empty(shape, dtype=dtype).normal_(0, scale).requires_grad_()


def images(batch: int, side: int, channels: int, scale: float = 1) -> Tensor:
    """Indexed as NCHW, and stored as NHWC."""
    return (
        random(batch, side, side, channels, scale=scale)
        .detach()
        .permute(0, 3, 1, 2)
        .requires_grad_()
    )


def blank(like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.full_like(like, torch.nan, dtype=dtype)


def layer(
    operation: str,
    peer: Callable[..., Tensor],
    inputs: dict[str, Tensor],
    upstream: Tensor,
    **args: Any,
) -> Work:
    """The inputs go by their names in the library. All but the first are parameters."""
    results = {"output": blank(upstream)}
    for name, tensor in inputs.items():
        results[f"grad_{name}"] = blank(tensor, None if len(results) == 1 else torch.float32)
    args = inputs | results | {"grad_output": upstream} | args
    return Work(passes(operation), args, [*results.values()], peer, [*inputs.values()], upstream)


def dense_gelu(rows: int, inputs: int, outputs: int) -> Work:
    tensors = {
        "input": random(rows, inputs),
        "weight": random(outputs, inputs, scale=inputs**-0.5),
        "bias": random(outputs),
    }
    upstream = random(rows, outputs)
    work = layer(
        "dense",
        lambda x, w, b: functional.gelu(functional.linear(x, w, b), approximate="tanh"),
        tensors,
        upstream,
    )
    work.args |= dict(rows=rows, inputs=inputs, outputs=outputs, weight_is_transposed=True)
    work.args |= dict(activation="WW_GELU", before_activation=blank(upstream))
    work.flops = 6 * rows * inputs * outputs
    return work


def elementwise(operation: str, peer: Callable[..., Tensor], count: int, trips: int) -> Work:
    x = random(count)
    work = layer(operation, peer, {"input": x}, random(count), count=count)
    work.bytes, work.compiles = trips * x.nbytes, False
    return work


def gelu(count: int) -> Work:
    work = elementwise("activation", lambda x: functional.gelu(x, approximate="tanh"), count, 5)
    work.args["activation"] = "WW_GELU"
    return work


def relu(count: int) -> Work:
    work = elementwise("activation", torch.relu, count, 5)
    work.args["activation"] = "WW_RELU"
    return work


def dropout(count: int, probability: float = 0.1) -> Work:
    work = elementwise("dropout", lambda x: functional.dropout(x, probability), count, 4)
    work.args["probability"] = probability

    def with_our_mask() -> list[Tensor]:
        is_kept = (work.args["output"] != 0) | (work.args["grad_input"] != 0)
        share = 1 - is_kept.float().mean().item()
        if not abs(share - probability) < 2 * count**-0.5:
            raise AssertionError(f"{share:.2%} of the elements were dropped")
        return [work.args[name] * is_kept / (1 - probability) for name in ("input", "grad_output")]

    work.expected = with_our_mask
    return work


def softmax(rows: int, columns: int) -> Work:
    x, upstream = random(rows, columns), random(rows, columns)
    work = layer("softmax", lambda x: x.softmax(-1), {"input": x}, upstream)
    work.args |= dict(rows=rows, columns=columns)
    work.bytes = 5 * x.nbytes
    return work


def cross_entropy(rows: int, columns: int) -> Work:
    logits, labels = random(rows, columns, scale=4), torch.randint(columns, (rows,))
    loss, gradient = torch.tensor(torch.nan), blank(logits)
    args = dict(
        rows=rows,
        columns=columns,
        logits=logits,
        labels=labels.int(),
        loss=loss,
        grad_logits=gradient,
    )
    return Work(
        ["ww_cross_entropy_backward"],
        args,
        [loss, gradient],
        lambda x, t: functional.cross_entropy(x, t),
        [logits, labels],
        logits.new_ones(()),
        bytes=2 * logits.nbytes,
    )


def squared_error(count: int) -> Work:
    x, target = random(count), random(count).detach()
    loss, gradient = torch.tensor(torch.nan), blank(x)
    args = dict(count=count, prediction=x, target=target, loss=loss, grad_prediction=gradient)
    return Work(
        ["ww_squared_error_backward"],
        args,
        [loss, gradient],
        lambda x, t: functional.mse_loss(x, t),
        [x, target],
        x.new_ones(()),
        bytes=3 * x.nbytes,
    )


def sliding(
    batch: int, side: int, channels: int, window: int, stride: int
) -> tuple[dict[str, int], int, int]:
    """The library's names for these, the padding, and the side of the output."""
    padding = (window - 1) // 2
    args = dict(batch=batch, height=side, width=side, channels=channels)
    args |= dict(stride_height=stride, stride_width=stride)
    args |= dict(padding_height=padding, padding_width=padding)
    return args, padding, (side + 2 * padding - window) // stride + 1


def convolution(
    batch: int, side: int, channels: int, filters: int, window: int, stride: int
) -> Work:
    args, padding, output_side = sliding(batch, side, channels, window, stride)
    terms = window * window * channels
    tensors = {
        "input": images(batch, side, channels),
        "weight": images(filters, window, channels, scale=terms**-0.5),
    }
    upstream = images(batch, output_side, filters)
    work = layer(
        "convolution",
        lambda x, w: functional.conv2d(x, w, None, stride, padding),
        tensors,
        upstream,
    )
    work.args |= args | dict(filters=filters, filter_height=window, filter_width=window)
    work.flops, work.compiles, work.peer_name = 6 * terms * upstream.numel(), False, "cuDNN"
    return work


def max_pool(batch: int, side: int, channels: int, window: int, stride: int) -> Work:
    args, padding, output_side = sliding(batch, side, channels, window, stride)
    x, upstream = images(batch, side, channels), images(batch, output_side, channels)
    work = layer(
        "pooling",
        lambda x: functional.max_pool2d(x, window, stride, padding),
        {"input": x},
        upstream,
    )
    indices = torch.empty(batch, output_side, output_side, channels + 8, dtype=torch.int8)
    work.args |= args | dict(window_height=window, window_width=window, indices=indices)
    work.bytes = 2 * (x.nbytes + upstream.nbytes)
    return work


def batch_norm_relu(batch: int, side: int, channels: int) -> Work:
    x, upstream = images(batch, side, channels), images(batch, side, channels)
    tensors = {"input": x, "weight": random(channels), "bias": random(channels)}
    work = layer(
        "batch_norm",
        lambda x, w, b: functional.batch_norm(x, None, None, w, b, True).relu(),
        tensors,
        upstream,
    )
    work.inputs[1:] = [tensor.detach().float().requires_grad_() for tensor in work.inputs[1:]]
    work.args |= dict(rows=batch * side * side, channels=channels, epsilon=1e-5)
    work.args |= dict(training=True, relu=True)
    work.args |= dict(mean=torch.empty(channels), inverse_deviation=torch.empty(channels))
    work.bytes = 8 * x.nbytes  # each pass reads its inputs twice
    return work


def embedding(batch: int, length: int, vocabulary: int, width: int) -> Work:
    ids, upstream = torch.randint(vocabulary, (batch, length)), random(batch, length, width)
    words, places = random(vocabulary, width), random(length, width)
    results = {
        "output": blank(upstream),
        "grad_table": blank(words, torch.float32),
        "grad_position_table": blank(places, torch.float32),
    }
    args: dict[str, Any] = dict(tokens=ids.numel(), vocabulary=vocabulary, width=width)
    args |= dict(positions="WW_LEARNED_POSITIONS", sequence=length, position_rows=length)
    args |= dict(ids=ids.int(), table=words, position_table=places, grad_output=upstream)
    moved = upstream.nbytes + sum(result.nbytes for result in results.values())
    moved += ids.unique().numel() * words[0].nbytes + places.nbytes
    return Work(
        passes("embedding"),
        args | results,
        [*results.values()],
        lambda ids, words, places: functional.embedding(ids, words) + places,
        [ids, words, places],
        upstream,
        bytes=moved,
    )


def residual_layer_norm(rows: int, columns: int) -> Work:
    x, residual, upstream = (random(rows, columns) for _ in range(3))
    tensors = {"input": x, "weight": random(columns), "bias": random(columns)}
    work = layer(
        "layer_norm",
        lambda x, w, b, r: functional.layer_norm(x + r, w.shape, w, b),
        tensors,
        upstream,
    )
    work.inputs.append(residual)
    work.results.append(work.args["grad_input"])
    work.args |= dict(rows=rows, columns=columns, residual=residual, sum=blank(x))
    work.args["statistics"] = torch.empty(rows, 2)
    work.bytes = 7 * x.nbytes
    return work


def optimizer(kind: type[torch.optim.Optimizer], count: int, **settings: Any) -> Work:
    """The rate is large, so that the check is of the step and not of the weights."""
    theirs, gradient = torch.randn(count), torch.randn(count)
    ours, theirs.grad = theirs.clone(), gradient
    settings |= dict(lr=0.5, weight_decay=0.1, fused=True)
    stepper = kind([theirs], **settings)

    def step() -> Tensor:
        stepper.step()
        return theirs

    args: dict[str, Any] = dict(count=count, parameters=ours, gradient=gradient)
    args |= dict(first_moment=torch.zeros(count), beta1=0.9, learning_rate=0.5, weight_decay=0.1)
    args["progress"] = torch.zeros(8, dtype=torch.int64)
    return Work(
        ["ww_optimizer_step"], args, [ours], step, [], None, compiles=False, peer_name="fused"
    )


def adamw(count: int) -> Work:
    work = optimizer(torch.optim.AdamW, count, capturable=True)
    work.args |= dict(kind="WW_ADAMW", second_moment=torch.zeros(count), beta2=0.999, epsilon=1e-8)
    work.bytes = 7 * work.results[0].nbytes
    return work


def sgd(count: int) -> Work:
    work = optimizer(torch.optim.SGD, count, momentum=0.9)
    work.bytes = 5 * work.results[0].nbytes
    return work


def gru(steps: int, batch: int, width: int) -> Work:
    module = torch.nn.GRU(width, width).half()
    x, upstream = (random(steps, batch, width, dtype=torch.half) for _ in range(2))
    names = ["input", "input_weight", "hidden_weight", "input_bias", "hidden_bias"]
    tensors = dict(zip(names, [x, *module.parameters()], strict=True))
    work = layer("gru", lambda x, *_: module(x)[0], tensors, upstream, type="WW_F16")
    work.args |= dict(steps=steps, batch=batch, inputs=width, hidden=width)
    work.args["saved"] = x.new_empty(4 * x.numel())
    work.flops, work.compiles, work.peer_name = 36 * x.numel() * width, False, "cuDNN"
    work.also_without_graph = True
    return work


ATTENTION_PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}


def attend(backend: SDPBackend, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """A lone query is the last token, and sees every key."""
    with sdpa_kernel(backend):
        is_causal = query.shape == key.shape
        return functional.scaled_dot_product_attention(query, key, value, is_causal=is_causal)


def can_attend(backend: SDPBackend, inputs: list[Tensor], upstream: Tensor) -> bool:
    try:
        output = attend(backend, *inputs)
        if output.requires_grad:
            torch.autograd.grad(output, inputs, upstream)
    except RuntimeError:  # PyTorch's way to say that it has no such kernel for this shape
        return False
    return True


def attention(batch: int, heads: int, queries: int, keys: int, size: int, trains: bool) -> Work:
    lengths = {"query": queries, "key": keys, "value": keys, "output": queries}
    tensors = {name: random(batch, heads, length, size) for name, length in lengths.items()}
    args: dict[str, Any] = dict(batch=batch, heads=heads, queries=queries, keys=keys)
    args |= dict(head_size=size, is_causal=True, forward_has_workspace=True)
    for name, tensor in tensors.items():
        tensor.requires_grad_(trains)
        strides = zip(["batch", "head", "token"], tensor.stride()[:3], strict=True)
        args[f"{name}_strides"] = dict(strides)
    upstream = tensors.pop("output")
    results = {"output": blank(upstream)}
    if trains:
        results |= {f"grad_{name}": blank(tensor) for name, tensor in tensors.items()}
    args |= tensors | results
    args |= dict(grad_output=upstream, log_sum_exp=torch.empty(batch, heads, queries))

    inputs = [*tensors.values()]
    peers: dict[str, Callable[..., Tensor]] = {
        name: partial(attend, backend)
        for name, backend in ATTENTION_PEERS.items()
        if can_attend(backend, inputs, upstream)
    }
    first = next(iter(peers))
    calls = passes("attention")[: 2 if trains else 1]
    work = Work(calls, args, [*results.values()], peers.pop(first), inputs, upstream)
    work.compiles, work.peer_name, work.other_peers = False, first, peers
    return work


def causal_attention(batch: int, heads: int, length: int, head_size: int) -> Work:
    work = attention(batch, heads, length, length, head_size, trains=True)
    work.flops = 7 * length * work.inputs[0].numel()  # seven products, each with half of it masked
    return work


def causal_attention_forward(batch: int, heads: int, length: int, head_size: int) -> Work:
    work = attention(batch, heads, length, length, head_size, trains=False)
    work.flops = 2 * length * work.inputs[0].numel()
    return work


def cached_attention(batch: int, heads: int, keys: int, head_size: int) -> Work:
    work = attention(batch, heads, 1, keys, head_size, trains=False)
    work.bytes = sum(tensor.nbytes for tensor in work.inputs)
    return work
