"""Times `warpwise train` and `warpwise generate` as a user runs them, beside PyTorch."""

import json
import os
import subprocess
import sys
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import model_inputs
from contest import Row, Worker, chosen, finish, read_options, table, tell, tell_when_done
from model_cases import CASES, Case

HEADINGS = ["", ">ms", ">PyTorch", ">speed vs PyTorch", ">GiB", ">PyTorch"]


def arguments_for(case: Case, folder: Path) -> list[str]:
    """Only sizes are set, and dropout, which the peer lacks."""
    if case.kind == "generate":
        length = ["--tokens", str(case.steps), "--samples", str(case.batch), "--ignore-end"]
        return ["generate", str(folder / "gpt2"), "--prompt", "A", "--temperature", "0", *length]
    model = str(folder / "gpt2") if case.kind == "gpt2" else case.kind
    data = folder / ("images" if case.kind in ("mlp", "cnn") else "text.txt")
    settings = {"batch": case.batch, "dropout": 0, "evaluations": 1}
    if case.kind != "gpt2":
        settings |= {"width": case.width, "layers": case.layers}
    if case.kind == "gpt":
        settings["context"] = case.context
    pairs = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return ["train", model, "--data", str(data), "--steps", str(case.steps), *pairs]


def mean_step_ms(curve: list[Row]) -> float:
    """After a warm-up, and without the evaluation at the end. The run's own `step_ms` is a median
    of short stretches, and leaves out the spells in which a card at its power limit slows down."""
    first, last = curve[len(curve) // 6], curve[-2]
    return float((last["seconds"] - first["seconds"]) / (last["step"] - first["step"]) * 1e3)


def run_ours(case: Case, folder: Path) -> Row:
    path = folder / "results.json"
    command = [os.environ["WARPWISE"], *arguments_for(case, folder), "--gpu", "--json", str(path)]
    ended = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if ended.returncode:
        raise RuntimeError(f"warpwise ended with status {ended.returncode}:\n{ended.stderr[-800:]}")
    results = json.loads(path.read_text())
    if case.kind == "generate":
        return {"ms": results["token_ms"], "device": results["device"]}
    ms = mean_step_ms(results["curve"])
    return {"ms": ms, "bytes": results["device_bytes"], "device": results["device"]}


def write_inputs(cases: list[Case], folder: Path) -> None:
    model_inputs.write_images(folder / "images")
    model_inputs.write_text(folder / "text.txt")
    if any(case.kind in ("gpt2", "generate") for case in cases) and not (folder / "gpt2").exists():
        Worker("model_inputs").start("write_gpt2", folder / "gpt2").result()


def line_of(row: Row) -> list[str]:
    if "fault" in row:
        return [row["name"], "failed"]
    ours, peer = row["ours"], row.get("peer")
    cells = [row["name"], f"{ours['ms']:#.3g}", "", "", "", ""]
    if peer:
        cells[2:4] = f"{peer['ms']:#.3g}", f"{peer['ms'] / ours['ms']:.2f}x"
    for column, side in ((4, ours), (5, peer)):
        if side and "bytes" in ours:
            cells[column] = f"{side['bytes'] / 2**30:.2f}"
    return cells


def row_for(case: Case, folder: Path, worker: Worker | None) -> Row:
    try:
        row = {"name": case.name, "ours": run_ours(case, folder)}
        if worker:
            row["peer"] = worker.start("measure", case).result()
    except Exception as fault:  # one row's failure must not cost the others their minutes
        return {"name": case.name, "fault": fault}
    return row


def rows_for(cases: list[Case], folder: Path, options: Namespace) -> list[Row]:
    """Each peer has a process of its own, so that its memory is counted alone."""
    workers = {case: Worker("model_race", compilers=4) for case in cases if not options.ours_only}
    tasks = {case: worker.start("prepare", case) for case, worker in workers.items()}
    for case, task in tasks.items():
        tell_when_done(f"PyTorch's {case}", task)
    write_inputs(cases, folder)
    for case in {case.kind: case for case in cases}.values():
        with suppress(RuntimeError):  # this is only to build ours meanwhile; row_for tells faults
            run_ours(case._replace(steps=3), folder)
    faults = {case: task.exception() for case, task in tasks.items()}
    rows = []
    for case in cases:
        if faults.get(case):
            rows.append({"name": case.name, "fault": faults[case]})
        elif not options.prepare:
            rows.append(row_for(case, folder, workers.get(case)))
            tell(" ".join(line_of(rows[-1])))
    for worker in workers.values():
        worker.process.shutdown()
    return rows


def main() -> int:
    options = read_options("models", __doc__, most_jobs=len(CASES))
    cases = chosen(CASES, options)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, len(cases), options.jobs):
            rows += rows_for(cases[first : first + options.jobs], Path(folder), options)
    facts = {
        key: value
        for row in rows
        for side in ("ours", "peer")
        for key, value in row.get(side, {}).items()
        if key in ("device", "pytorch")
    }
    output = ", PyTorch ".join(facts.values()) + "\n\n" + table(HEADINGS, [*map(line_of, rows)])
    return finish(options, facts, rows, "" if options.prepare else output)


if __name__ == "__main__":
    sys.exit(main())
