"""A worker's side of bench/models: PyTorch at its best. The loss is compiled, attention is cuDNN's,
AdamW is fused, and the whole step is one graph. Its batch is always the same, and on the card."""

import time
from functools import cache

import card
import model_twins
import torch
from contest import Row, summary
from model_cases import MEAN_POSITION, Case
from model_inputs import CLASSES, GPT2_VOCABULARY, SIDE
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

LAPS = 5
PADDED_VOCABULARY = 50304  # a multiple of 128, which its products are far faster with


def model_and_batch(case: Case) -> tuple[nn.Module, Tensor, Tensor]:
    if case.kind in ("mlp", "cnn"):
        labels = torch.randint(CLASSES, (case.batch,))
        if case.kind == "mlp":
            return model_twins.mlp(case.width), torch.randn(case.batch, SIDE * SIDE), labels
        return model_twins.cnn(case.width), torch.randn(case.batch, 1, SIDE, SIDE), labels
    tokens, rows = (GPT2_VOCABULARY, PADDED_VOCABULARY) if case.kind == "gpt2" else (256, 256)
    model = model_twins.Gpt(rows, case.context, case.width, case.layers)
    ids, labels = (torch.randint(tokens, (case.batch, case.context)) for _ in range(2))
    return model, ids, labels.flatten()


def training_step(case: Case) -> card.Step:
    model, inputs, labels = model_and_batch(case)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-4, fused=True, capturable=True)

    @torch.compile(dynamic=False)
    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            return nn.functional.cross_entropy(model(inputs), labels)

    def step() -> None:
        optimizer.zero_grad()
        with sdpa_kernel([SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION], True):
            loss(inputs, labels).backward()
        optimizer.step()

    return step


def generating_step(case: Case) -> card.Step:
    model = model_twins.Gpt(PADDED_VOCABULARY, case.context, case.width, case.layers).bfloat16()
    ids = torch.randint(GPT2_VOCABULARY, (case.batch, 1))
    shape = (case.batch, case.width // model_twins.HEAD_SIZE, MEAN_POSITION, model_twins.HEAD_SIZE)
    caches = [[torch.randn(shape).bfloat16() for _ in range(2)] for _ in range(case.layers)]

    @torch.compile(options={"coordinate_descent_tuning": True})
    def next_token() -> None:
        ids.copy_(model(ids, caches).argmax(-1, keepdim=True))

    def step() -> None:
        with torch.no_grad(), sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            next_token()

    return step


@cache
def step_for(case: Case) -> card.Step:
    torch.set_float32_matmul_precision("high")
    return generating_step(case) if case.kind == "generate" else training_step(case)


def prepare(case: Case) -> None:
    card.share_card(True)
    step_for(case)()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()


def mean_ms(step: card.Step, steps: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / steps * 1e3


def measure(case: Case) -> Row:
    card.share_card(False)
    step_for(case)()  # cuDNN tries its algorithms here, with memory that must not count
    torch.cuda.reset_peak_memory_stats()
    replay = card.as_graph(step_for(case))
    times = [mean_ms(replay, case.steps // LAPS) for _ in range(1 + LAPS)]
    return {**summary(times[1:]), "bytes": torch.cuda.max_memory_allocated(), **card.facts()}
