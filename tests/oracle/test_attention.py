"""ww_attention against torch.nn.functional.scaled_dot_product_attention."""

import torch
from bridge import Trial


def check(trial: Trial) -> None:
    batch, heads = trial.chance.randint(1, 2), trial.chance.randint(1, 2)
    queries, keys = (trial.size(160 // (batch * heads)) for _ in range(2))
    size = trial.chance.choice([32, 64, 64, 128, trial.size(80)])
    is_causal, scale = trial.number % 2 == 0, trial.chance.choice([0, 0.1])
    lengths = torch.tensor([trial.chance.randint(0, 2 * keys) for _ in range(batch)])
    is_seen = torch.arange(keys) < lengths.view(batch, 1, 1, 1)
    if is_causal:
        is_seen = is_seen & torch.ones(queries, keys, dtype=torch.bool).tril(keys - queries)

    # PyTorch's own layout, with the heads before the tokens.
    tokens = {"query": queries, "key": keys, "value": keys}
    inputs = {name: trial.random(batch, heads, count, size) for name, count in tokens.items()}
    query, key, value = inputs.values()
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, attn_mask=is_seen, scale=scale or None
    )
    upstream = trial.random(*expected.shape)
    expected.backward(upstream)

    output = trial.output(*expected.shape)
    grads = {f"grad_{name}": trial.output(*tensor.shape) for name, tensor in inputs.items()}
    args = {
        "batch": batch,
        "heads": heads,
        "queries": queries,
        "keys": keys,
        "head_size": size,
        "scale": scale,
        "is_causal": is_causal,
        "key_lengths": trial.upload(lengths),
        "output": output,
        "log_sum_exp": trial.output(batch, heads, queries, dtype=torch.float32),
        **{name: trial.upload(tensor) for name, tensor in inputs.items()},
    }
    for name, count in {**tokens, "output": queries}.items():
        head = count * size
        args[f"{name}_strides"] = {"batch": heads * head, "token": size, "head": head}
    # The tensor cores take the weights and their gradients rounded to the type.
    error = 1e-5 + torch.finfo(trial.dtype).eps
    trial.call("ww_attention_forward", **args)
    trial.compare("output", output, expected, error)
    trial.call("ww_attention_backward", grad_output=trial.upload(upstream), **grads, **args)
    for name, tensor in inputs.items():
        assert tensor.grad is not None
        trial.compare(f"grad_{name}", grads[f"grad_{name}"], tensor.grad, 2 * error)
