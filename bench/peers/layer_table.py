"""Checks every layer against PyTorch, and times both, forward + backward."""

import sys
from typing import NamedTuple

from contest import (
    Row,
    Worker,
    chosen,
    finish,
    read_options,
    table,
    tell,
    tell_when_done,
    time_cells,
)


class Case(NamedTuple):
    operation: str  # a function of layer_work.py, which names the sizes
    sizes: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.operation} {' x '.join(map(str, self.sizes))}"


# The first shape of each is the one that it was tuned on.
SHAPES: dict[str, list[tuple[int, ...]]] = {
    "dense_gelu": [(16384, 768, 3072), (256, 784, 256), (5001, 1001, 777)],
    "gelu": [(2**28,), (65536,), (30000001,)],
    "relu": [(2**28,)],
    "softmax": [(65536, 4096), (256, 10), (30001, 1001), (1024, 131072)],
    "cross_entropy": [(16384, 50304), (256, 10), (16384, 256), (3001, 50257), (1000000, 10)],
    "squared_error": [(2**27,), (2560,), (30000001,)],
    "convolution": [
        (128, 56, 128, 128, 3, 1),
        (256, 28, 1, 32, 3, 1),
        (256, 14, 32, 64, 3, 1),
        (33, 45, 37, 51, 5, 2),
    ],
    "max_pool": [
        (256, 112, 64, 2, 2),
        (8, 28, 32, 2, 2),
        (63, 111, 64, 3, 2),
        (64, 56, 64, 3, 1),
        (255, 225, 3, 2, 2),
    ],
    "batch_norm_relu": [(256, 112, 64), (8, 28, 32), (63, 57, 101)],
    "dropout": [(2**28,), (65536,), (30000001,)],
    "embedding": [
        (16, 1024, 50304, 768),
        (256, 1024, 50304, 768),
        (64, 256, 256, 384),
        (7, 333, 5001, 301),
    ],
    "residual_layer_norm": [
        (262144, 768),
        (16384, 384),
        (256, 128),
        (30001, 1001),
        (65536, 1024),
        (4096, 16384),
    ],
    "adamw": [(124000000,), (203530,), (10000001,)],
    "sgd": [(124000000,)],
    "gru": [(256, 64, 256), (16, 8, 64), (101, 33, 301), (128, 256, 1024)],
    "causal_attention": [
        (16, 12, 1024, 64),
        (64, 6, 256, 64),
        (2, 4, 64, 32),
        (5, 7, 777, 64),
        (2, 16, 8192, 128),
        (2, 8, 2048, 256),
        (4, 8, 1024, 60),
    ],
    "causal_attention_forward": [(16, 12, 1024, 64), (64, 6, 256, 64), (2, 16, 8192, 128)],
    "cached_attention": [(1, 12, 8192, 64), (1, 8, 32768, 256)],
}
HEADINGS = ["", ">ms", ">spread", "peer", ">ms", ">spread", ">speed vs peer", ">reaches"]


def rate_of(row: Row, copy_rate: float) -> str:
    ms = row["ours"]["ms"]
    if row["flops"]:
        return f"{row['flops'] / ms / 1e9:,.1f} TFLOP/s"
    return f"{row['bytes'] / ms / 1e6 / copy_rate:.0%} of a copy"


def lines_of(row: Row, copy_rate: float) -> list[list[str]]:
    """One for the fastest peer, and one for a peer that was also timed with no graph."""
    if "fault" in row:
        return [[row["name"], "failed"]]
    ours, peers = row["ours"], row["peers"]

    def beside(peer: str) -> list[str]:
        return [peer, *time_cells(peers[peer]), f"{peers[peer]['ms'] / ours['ms']:.2f}x"]

    best = beside(min(peers, key=lambda peer: peers[peer]["ms"])) if peers else [""] * 4
    lines = [[row["name"], *time_cells(ours), *best, rate_of(row, copy_rate)]]
    if "no graph" in peers:
        lines.append(["", "", "", *beside("no graph")])
    return lines


def main() -> int:
    options = read_options("layers", __doc__, most_jobs=16)
    cases = chosen([Case(name, sizes) for name in SHAPES for sizes in SHAPES[name]], options)
    workers = [Worker("layer_race") for _ in cases[: options.jobs]]
    homes = {case: workers[i % len(workers)] for i, case in enumerate(cases)}
    tell(f"checking {len(cases)} cases, and compiling their peers")
    checks = {case: homes[case].start("prepare", *case, options.ours_only) for case in cases}
    for case, check in checks.items():
        tell_when_done(str(case), check)
    faults = {case: check.exception() for case, check in checks.items()}
    rows: list[Row] = [{"name": str(case), "fault": faults[case]} for case in cases if faults[case]]
    if options.prepare:
        return finish(options, {}, rows, "")

    facts = workers[0].start("facts_with_copy_rate").result()
    for case in (case for case in cases if not faults[case]):
        timing = homes[case].start("measure", *case, options.ours_only)
        fault = timing.exception()
        rows.append({"name": str(case), **({"fault": fault} if fault else timing.result())})
        tell(" ".join(lines_of(rows[-1], facts["copy_gb_per_s"])[0]))
    title = "{device}, PyTorch {pytorch}. A copy moves {copy_gb_per_s:,.0f} GB/s.\n\n"
    lines = [line for row in rows for line in lines_of(row, facts["copy_gb_per_s"])]
    return finish(options, facts, rows, title.format(**facts) + table(HEADINGS, lines))


if __name__ == "__main__":
    sys.exit(main())
