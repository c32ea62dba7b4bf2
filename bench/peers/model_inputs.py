"""Seeded random data and weights, in the files that a user would have. Speed needs no real ones."""

import itertools
import json
import random
import string
import struct
from pathlib import Path

IMAGES, SIDE, CLASSES = 10000, 28, 10
GPT2_VOCABULARY = 50257


def write_images(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    chance = random.Random(0)
    for part, count in (("train", IMAGES), ("t10k", IMAGES // 10)):
        images = struct.pack(">4I", 0x803, count, SIDE, SIDE) + chance.randbytes(count * SIDE**2)
        labels = struct.pack(">2I", 0x801, count) + bytes(chance.choices(range(CLASSES), k=count))
        (folder / f"{part}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(labels)


def write_text(path: Path) -> None:
    letters = string.ascii_letters + " " * 10 + "\n"
    path.write_text("".join(random.Random(0).choices(letters, k=2**21)))


def write_tokenizer(folder: Path) -> None:
    """GPT-2 writes each byte as a printable character. Here every other token is two bytes."""
    codes = [*range(33, 127), *range(161, 173), *range(174, 324)]
    singles = [chr(code) for code in codes]
    pairs = list(itertools.product(singles, singles))[: GPT2_VOCABULARY - len(singles) - 1]
    tokens = [*singles, *map("".join, pairs), "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    merges = "".join(f"{left} {right}\n" for left, right in pairs)
    (folder / "merges.txt").write_text(merges, encoding="utf-8")


def write_gpt2(folder: Path) -> None:
    import torch
    from model_twins import Gpt
    from safetensors.torch import save_file

    folder.mkdir()
    config = dict(vocab_size=GPT2_VOCABULARY, n_positions=1024, n_embd=768, n_layer=12, n_head=12)
    (folder / "config.json").write_text(json.dumps(config))
    write_tokenizer(folder)
    torch.manual_seed(0)
    tensors = {
        name: (tensor.t() if ".c_" in name else tensor).bfloat16().contiguous()
        for name, tensor in Gpt(GPT2_VOCABULARY, 1024, 768, 12).state_dict().items()
    }
    save_file(tensors, folder / "model.safetensors")
