"""What the benchmarks beside PyTorch share: options, worker processes, the table and the record.

This process never imports PyTorch. Each worker does, and keeps what it has compiled. So the peers
are compiled side by side, and then timed one at a time with the card to themselves.
"""

import argparse
import datetime
import importlib
import importlib.util
import json
import multiprocessing
import os
import re
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
START = time.monotonic()
CANNOT_RUN = 77

Case = TypeVar("Case")
Row = dict[str, Any]


def read_options(name: str, about: str | None, most_jobs: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"bench/{name}", description=about)
    parser.add_argument("filter", nargs="?", type=re.compile, help="only rows that match this")
    parser.add_argument("--ours-only", action="store_true", help="neither compile nor time peers")
    parser.add_argument("--prepare", action="store_true", help="only fill PyTorch's caches")
    parser.add_argument("--json", type=Path, help="write the results here, and not to the record")
    parser.add_argument(
        "--jobs",
        type=int,
        default=min(len(os.sched_getaffinity(0)), most_jobs),
        help="processes that compile; lower it if the card's memory runs out",
    )
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    is_full = not (options.json or options.filter or options.ours_only or options.prepare)
    options.record = ROOT / "bench" / "records" / f"{name}.json" if is_full else None
    return options


def chosen(cases: Sequence[Case], options: argparse.Namespace) -> list[Case]:
    found = [case for case in cases if not options.filter or options.filter.search(str(case))]
    if not found:
        sys.exit("no row matches the filter. The rows are:\n" + "\n".join(map(str, cases)))
    return found


def call_by_name(module: str, function: str, *arguments: Any) -> Any:
    return getattr(importlib.import_module(module), function)(*arguments)


def limit_compilers(count: int) -> None:
    """PyTorch would start one for every core, and the other workers need theirs."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(count)


class Worker:
    """A process that runs functions of one module, in the order in which they are asked for."""

    def __init__(self, module: str, compilers: int = 1) -> None:
        if not importlib.util.find_spec("torch"):
            print("this needs PyTorch: python3 -m pip install torch", file=sys.stderr)
            sys.exit(CANNOT_RUN)
        self.module = module
        self.process = ProcessPoolExecutor(
            1, multiprocessing.get_context("spawn"), limit_compilers, (compilers,)
        )

    def start(self, function: str, *arguments: Any) -> Future[Any]:
        return self.process.submit(call_by_name, self.module, function, *arguments)


def tell(progress: str) -> None:
    print(f"[{time.monotonic() - START:5.1f} s] {progress}", file=sys.stderr)


def tell_when_done(name: str, task: Future[Any]) -> None:
    task.add_done_callback(lambda task: tell(f"{name}: {task.exception() or 'ready'}"))


def summary(times: Sequence[float]) -> Row:
    """The median, and the distance between the quartiles as a share of it."""
    low, median, high = statistics.quantiles(times, n=4)
    return {"ms": median, "spread": (high - low) / median}


def time_cells(timing: Row) -> list[str]:
    return [f"{timing['ms']:#.3g}".rstrip("."), f"{timing['spread']:.1%}"]


def table(headings: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """A heading that starts with > is of a column that is aligned to the right."""
    padded = [[*line, *[""] * (len(headings) - len(line))] for line in lines]
    cells = [[heading.lstrip(">") for heading in headings], *padded]
    columns = []
    for heading, column in zip(headings, zip(*cells, strict=True), strict=True):
        align = str.rjust if heading.startswith(">") else str.ljust
        columns.append([align(cell, max(map(len, column))) for cell in column])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*columns, strict=True))


def finish(options: argparse.Namespace, facts: Row, rows: list[Row], output: str) -> int:
    """Prints the table and the faults. Only a run with none replaces the record."""
    print(output, end="")
    faults = [row for row in rows if "fault" in row]
    for row in faults:
        print(f"{row['name']}: {row['fault']}", file=sys.stderr)
    path = options.json if faults else options.json or options.record
    if path:
        record = {**facts, "date": str(datetime.date.today()), "rows": rows, "output": output}
        path.write_text(json.dumps(record, indent=1, default=str) + "\n")
    return 1 if faults else 0
