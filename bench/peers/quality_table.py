"""Trains each model with its default settings, and then PyTorch's twin of it on the same recipe.

The data are Debian's: apt-get install dataset-fashion-mnist fortunes bible-kjv, and for the text
bible Genesis1:1-Revelation22:21 > kjv.txt
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from contest import ROOT, Row, Worker, finish, table, tell

# The model, its data, and the seed. The encoder's few held-out texts make one run a rough guide.
CASES = [("mlp", "images", 1), ("cnn", "images", 1), ("gpt", "text", 1)]
CASES += [("encoder", "texts", seed) for seed in (1, 2, 3)]
HEADINGS = ["model", "data", ">seed", ">parameters", ">steps", ">seconds"]
HEADINGS += [">loss", ">PyTorch's", ">accuracy", ">PyTorch's"]


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/quality", description=__doc__)
    parser.add_argument("models", nargs="*", help="only these")
    parser.add_argument("--text", type=Path, help="a text file, which the gpt needs")
    parser.add_argument("--images", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--texts", type=Path, default="/usr/share/games/fortunes")
    parser.add_argument("--json", type=Path, help="write the results here, and not to the record")
    options = parser.parse_args()
    options.cases = [case for case in CASES if case[0] in options.models or not options.models]
    if not options.cases:
        parser.error("the models are mlp, cnn, gpt and encoder")
    for kind, data, _ in options.cases:
        if not (getattr(options, data) and getattr(options, data).exists()):
            parser.error(f"the {kind} needs --{data}, and --help says where to get the data")
    is_full = not (options.json or options.models)
    options.record = ROOT / "bench" / "records" / "quality.json" if is_full else None
    return options


def train_ours(kind: str, data: Path, seed: int, files: list[Path]) -> Row:
    source = ROOT / "bench" / "peers" / "quality_ours.c"
    build = ["run", source, "--gpu", f"-I{ROOT / 'src'}", f"-lwarpwise-models:{kind}"]
    command = [os.environ["WARPWISE"], *build, "--", kind, data, *files, f"seed={seed}"]
    run = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
    if run.returncode:
        sys.exit(run.returncode)
    result: Row = json.loads(run.stdout)
    return result


def cells(row: Row) -> list[str]:
    ours, peer = row["ours"], row["pytorch"]
    sizes = [f"{ours['parameters']:,}", f"{ours['steps']:,}", f"{ours['seconds']:.1f}"]
    losses = [f"{side['loss']:.3f}" for side in (ours, peer)]
    accuracies = [f"{side['accuracy']:.1%}" for side in (ours, peer)]
    return [row["name"], row["data"], str(row["seed"]), *sizes, *losses, *accuracies]


def main() -> int:
    options = read_options()
    peer = Worker("quality_peer")
    facts = peer.start("facts")  # it imports PyTorch while ours train
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for kind, data, seed in options.cases:
            tell(f"training the {kind}")
            files = [Path(folder) / f"{kind}-{seed}-{name}" for name in ("start", "result")]
            path = getattr(options, data)
            ours = train_ours(kind, path, seed, files)
            runs.append(({"name": kind, "data": path.name, "seed": seed, "ours": ours}, files))
        for row, files in runs:
            tell(f"training PyTorch's {row['name']}")
            row["pytorch"] = peer.start("follow", *files, row["ours"]["steps"]).result()
    rows = [row for row, _ in runs]
    about = facts.result()
    title = f"{about['device']}, PyTorch {about['pytorch']}. Measured on held-out data.\n\n"
    return finish(options, about, rows, title + table(HEADINGS, list(map(cells, rows))))


if __name__ == "__main__":
    sys.exit(main())
