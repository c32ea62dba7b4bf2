"""A worker's side of bench/layers: it checks a layer, compiles its peer, and times them."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import bridge
import card
import layer_work
import torch
from contest import Row
from layer_work import Work
from torch import Tensor


def call_library(work: Work) -> card.Step:
    values: dict[str, Any] = {"type": "WW_BF16", "stream": torch.cuda.current_stream().cuda_stream}
    for name, value in work.args.items():
        values[name] = value.data_ptr() if isinstance(value, Tensor) else value
    sizer = re.sub("_(forward|backward)$", "", work.calls[0]) + "_workspace_bytes"
    size = bridge.invoke(sizer, values) if hasattr(bridge.LIBRARY, sizer) else 0
    workspace = torch.empty(size, dtype=torch.int8)

    def step() -> None:
        scratch = {"workspace": workspace.data_ptr(), "workspace_bytes": size}
        for function in work.calls:
            if bridge.invoke(function, values | scratch):
                raise RuntimeError(bridge.LIBRARY.ww_last_error().decode())

    return step


def call_peer(work: Work, is_compiled: bool = False) -> Callable[[], list[Tensor]]:
    function = torch.compile(work.peer, dynamic=False) if is_compiled else work.peer
    leaves = [tensor for tensor in work.inputs if tensor.requires_grad]

    def step() -> list[Tensor]:
        output = function(*work.inputs)
        gradients = torch.autograd.grad(output, leaves, work.upstream) if leaves else ()
        return [output, *gradients]

    return step


def check(work: Work) -> None:
    """PyTorch's results are rounded too, some of them several times."""
    call_library(work)()
    expected = (work.expected or call_peer(work))()
    for number, (got, wanted) in enumerate(zip(work.results, expected, strict=True)):
        wanted = wanted.detach()
        distance = torch.linalg.vector_norm(got - wanted, dtype=torch.float32)
        error = (distance / torch.linalg.vector_norm(wanted, dtype=torch.float32)).item()
        if not error <= (1e-4 if wanted.dtype == torch.float32 else 0.02):
            raise AssertionError(f"result {number} differs from PyTorch's by {error:.2g} of it")


def work_for(operation: str, sizes: tuple[int, ...]) -> Work:
    torch.manual_seed(0)
    work: Work = getattr(layer_work, operation)(*sizes)
    return work


def prepare(operation: str, sizes: tuple[int, ...], is_ours_only: bool) -> None:
    card.share_card(True)
    work = work_for(operation, sizes)
    check(work)
    if work.compiles and not is_ours_only:
        call_peer(work, is_compiled=True)()
    torch.cuda.synchronize()
    del work
    torch.cuda.empty_cache()


def race_work(work: Work, is_ours_only: bool) -> Row:
    plain: dict[str, card.Step] = {"ours": call_library(work)}
    if not is_ours_only:
        plain[work.peer_name] = call_peer(work)
        for name, peer in work.other_peers.items():
            plain[name] = call_peer(replace(work, peer=peer))
    if work.compiles and not is_ours_only:
        plain["compiled"] = call_peer(work, is_compiled=True)
    steps = {name: card.as_graph(step) for name, step in plain.items()}
    if work.also_without_graph and not is_ours_only:
        steps["no graph"] = call_peer(work)
    times = card.race(steps)
    return {"ours": times.pop("ours"), "peers": times, "bytes": work.bytes, "flops": work.flops}


def measure(operation: str, sizes: tuple[int, ...], is_ours_only: bool) -> Row:
    card.share_card(False)
    row = race_work(work_for(operation, sizes), is_ours_only)
    torch.cuda.empty_cache()
    return row


def facts_with_copy_rate() -> Row:
    card.share_card(False)
    source, target = torch.rand(2, 2**28)
    ms = card.race({"copy": lambda: target.copy_(source)})["copy"]["ms"]
    return {**card.facts(), "copy_gb_per_s": 2 * source.nbytes / ms / 1e6}
