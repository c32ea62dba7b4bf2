"""Timing on the card, for a worker."""

from collections.abc import Callable
from functools import cache

import torch
from contest import Row, summary

Step = Callable[[], object]


@cache
def set_up() -> None:
    torch.set_num_threads(1)
    torch.set_default_device("cuda")
    torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured


def share_card(is_shared: bool) -> None:
    """cuDNN times its algorithms and keeps the fastest, so it must not do that while others work.
    It keeps the deterministic ones apart, which leaves the real choice for later."""
    set_up()
    torch.backends.cudnn.deterministic = is_shared
    torch.backends.cudnn.benchmark = not is_shared


def facts() -> Row:
    return {"device": torch.cuda.get_device_name(), "pytorch": str(torch.__version__)}


def as_graph(step: Step) -> Step:
    for _ in range(2):
        step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    try:
        step()
    finally:
        graph.capture_end()
    replay: Step = graph.replay
    return replay


def race(steps: dict[str, Step], rounds: int = 15) -> dict[str, Row]:
    """The steps take turns. Each finds L2 full of other data, and the card busy, so that the time
    which the host takes to start a graph is left out."""
    filler = torch.ones(torch.cuda.get_device_properties().L2_cache_size)
    events: dict[str, list[tuple[torch.cuda.Event, torch.cuda.Event]]] = {}
    for _ in range(1 + rounds):
        for name, step in steps.items():
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            for _ in range(2):
                filler.sum()
            start.record()
            step()
            end.record()
            events.setdefault(name, []).append((start, end))
    torch.cuda.synchronize()
    return {
        name: summary([start.elapsed_time(end) for start, end in pairs[1:]])
        for name, pairs in events.items()
    }
