"""ww_gru against torch.nn.GRU and autograd.

Library: gru column_sum matmul
"""

import torch
from bridge import Trial

PARAMETERS = {
    "input_weight": "weight_ih_l0",
    "hidden_weight": "weight_hh_l0",
    "input_bias": "bias_ih_l0",
    "hidden_bias": "bias_hh_l0",
}


def check(trial: Trial) -> None:
    steps, batch, inputs, hidden = trial.size(9), trial.size(12), trial.size(30), trial.size(70)
    is_batch_major = trial.number % 2 == 1
    rows = (batch, steps) if is_batch_major else (steps, batch)
    layer = torch.nn.GRU(inputs, hidden, batch_first=is_batch_major).double()
    given = dict(input=trial.random(*rows, inputs), initial_state=trial.random(1, batch, hidden))
    for name, theirs in PARAMETERS.items():
        shape = getattr(layer, theirs).shape
        given[name] = trial.random(*shape, scale=shape[-1] ** -0.5)
    results = torch.func.functional_call(
        layer,
        {theirs: given[name] for name, theirs in PARAMETERS.items()},
        (given["input"], given["initial_state"]),
    )
    upstream = [trial.random(*result.shape) for result in results]
    gradients = torch.autograd.grad(results, list(given.values()), upstream)

    written = dict(output=trial.output(*rows, hidden), final_state=trial.output(batch, hidden))
    for name, tensor in given.items():
        dtype = torch.float32 if name in PARAMETERS else None
        written[f"grad_{name}"] = trial.output(*tensor.shape, dtype=dtype)
    args = dict(
        steps=steps,
        batch=batch,
        inputs=inputs,
        hidden=hidden,
        batch_major=is_batch_major,
        saved=trial.output(4, *rows, hidden),
        grad_output=trial.upload(upstream[0]),
        grad_final_state=trial.upload(upstream[1]),
        **{name: trial.upload(tensor) for name, tensor in given.items()},
        **written,
    )
    trial.call("ww_gru_forward", **args)
    trial.call("ww_gru_backward", **args)
    # The library rounds the state and the gates' gradients to the type, and PyTorch here does not.
    error = 1e-5 + 2 * torch.finfo(trial.dtype).eps
    for (name, buffer), expected in zip(written.items(), (*results, *gradients), strict=True):
        trial.compare(name, buffer, expected, error=error)
