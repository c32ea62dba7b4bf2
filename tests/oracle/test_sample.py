"""ww_sample against torch.argmax, and its frequencies against torch.topk and torch.softmax."""

import torch
from bridge import Trial

DRAWS = 400


def check(trial: Trial) -> None:
    rows, columns = trial.size(5), trial.size(3000)
    logits = trial.random(rows, columns)
    tokens = trial.output(rows, dtype=torch.int32)
    trial.call("ww_sample", rows=rows, columns=columns, logits=trial.upload(logits), tokens=tokens)
    trial.compare("tokens", tokens, logits.argmax(1))

    columns, temperature = trial.size(12), trial.chance.uniform(0.5, 2)
    top_k = trial.chance.randint(1, columns)
    row = trial.random(columns).detach()
    tokens = trial.output(DRAWS, dtype=torch.int32)
    trial.call(
        "ww_sample",
        rows=DRAWS,
        columns=columns,
        logits=trial.upload(row.expand(DRAWS, columns)),
        temperature=temperature,
        top_k=top_k,
        seed=trial.number,
        tokens=tokens,
    )
    kept = row.masked_fill(row < row.topk(top_k).values[-1], -torch.inf)
    expected = DRAWS * (kept / temperature).softmax(0)
    counts = tokens.download().bincount(minlength=columns)
    allowed = 5 * expected.sqrt() + 2 * (expected > 0)
    assert ((counts - expected).abs() <= allowed).all(), f"counts {counts}, and not {expected}"
