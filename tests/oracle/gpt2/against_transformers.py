"""Holds a GPT-2 folder against `transformers`. Each precision is reported as a rung.

In fp32 the tokens and the text must be equal. In 16 bits two tokens that all but tie may swap, so
each token must be within a margin of the best that `transformers` finds after the same tokens.
"""

import ctypes
import importlib
import importlib.util
import os
import random
import sys
import tempfile
from array import array
from pathlib import Path
from typing import Any

import torch

CANNOT_RUN = 77
LIBRARY = ctypes.CDLL(os.environ["WARPWISE_EXTENSION"])
LIBRARY.ww_last_error.restype = ctypes.c_char_p
PROMPTS = [
    "Alan Turing theorized that computers would one day become",
    'She said: "it\'s 3.14  naïve\ncafés," 日本語の',
    "The",
]
# Random texts are made of these.
SPACES = [*" \t\r\n\v\0\x1c\x85\xa0\u180e\u2003\u2028\u200b\ufeff", "  "]
WORDS = ["'s", "'S", "'ll", "'", "the", "The", "42", "!?", "e\u0301", "<|endoftext|>", "<|"]
NOT_UTF8 = [b"\xff", b"\xe2\x82", b"\xed\xa0\x80", b"\xc0\xaf"]
PIECES = [text.encode() for text in [*SPACES, *WORDS, *"½٣éß猫한😀ﬁ"]] + NOT_UTF8
MARGINS = {"fp16": 0.02, "bf16": 0.15}  # in deviations of the logits


class Buffer(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t), ("room", ctypes.c_size_t))


def call(function: str, *arguments: Any) -> None:
    if LIBRARY[function](*arguments):
        raise RuntimeError(LIBRARY.ww_last_error().decode())


def generate(prompt: str, count: int) -> tuple[list[int], str]:
    """The prompt's tokens followed by the new ones, and the new text."""
    results, encoded = (Buffer * 2)(), prompt.encode()
    call("oracle_generate", encoded, ctypes.c_size_t(len(encoded)), count, results)
    tokens, text = (ctypes.string_at(buffer.data, buffer.size) for buffer in results)
    return array("i", tokens).tolist(), text.decode()


def write_random_folder(transformers: Any, folder: str, settings: dict[str, int]) -> None:
    """The weights are large enough for the text to depend on what came before."""
    bpe = importlib.import_module("tokenizers").ByteLevelBPETokenizer()
    bpe.train([__file__], vocab_size=700, special_tokens=["<|endoftext|>"], show_progress=False)
    bpe.save_model(folder)
    torch.manual_seed(settings["seed"])
    config = transformers.GPT2Config(
        vocab_size=bpe.get_vocab_size(),
        n_embd=settings["width"],
        n_head=settings["width"] // 64,
        n_layer=settings["layers"],
        initializer_range=1.5 / settings["width"] ** 0.5,
        bos_token_id=0,
        eos_token_id=0,
    )
    model = transformers.GPT2LMHeadModel(config)
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)


def check_ids(tokenizer: Any) -> None:
    draw = random.Random(2027)
    texts = [b"".join(draw.choices(PIECES, k=draw.randrange(12))) for _ in range(2000)]
    texts += [piece * 20000 + b"x" for piece in (b" ", b"a", b"1", b"\n ", "猫".encode())]
    texts.append(Path(__file__).read_bytes())
    wanted = tokenizer([text.decode(errors="replace") for text in texts], verbose=False).input_ids
    for text, expected in zip(texts, wanted, strict=True):
        result = Buffer()
        call("oracle_encode", text, ctypes.c_size_t(len(text)), ctypes.byref(result))
        ids = array("i", ctypes.string_at(result.data, result.size)).tolist()
        assert ids == expected, f"{text[:80]!r} is {ids[:40]}, and not {expected[:40]}"


def check(model: Any, tokenizer: Any, precision: str, prompt: str, count: int) -> None:
    tokens, text = generate(prompt, count)
    given = tokenizer(prompt, return_tensors="pt")
    start = given.input_ids.shape[1]
    assert tokens[:start] == given.input_ids[0].tolist(), f"{prompt!r} is {tokens[:start]}"
    if precision == "fp32":
        expected = model.generate(**given, do_sample=False, max_new_tokens=count, pad_token_id=0)
        assert tokens == expected[0].tolist(), f"{tokens} is not {expected[0].tolist()}"
    else:
        logits = model(torch.tensor([tokens])).logits[0, start - 1 : -1]
        chosen = logits[range(len(logits)), tokens[start:]]
        behind = ((logits.max(1).values - chosen) / logits.std(1)).max().item()
        assert behind <= MARGINS[precision], f"a token is {behind:.2g} behind the best"
    wanted = tokenizer.decode(
        tokens[start:], skip_special_tokens=True, clean_up_tokenization_spaces=False
    )
    assert text == wanted, f"the text is {text!r}, and not {wanted!r}"
    print(f"{precision}: {prompt!r} {text!r}")


def check_folder(transformers: Any, folder: str, precisions: list[str], count: int) -> int:
    model = transformers.GPT2LMHeadModel.from_pretrained(folder, local_files_only=True).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, local_files_only=True)
    status = 0
    for precision in precisions:
        call("oracle_open", folder.encode(), f"precision={precision}".encode())
        try:
            if precision == precisions[0]:
                check_ids(tokenizer)
            for prompt in PROMPTS:
                check(model, tokenizer, precision, prompt, count)
            print(f"rung {precision} ok")
        except AssertionError as fault:
            print(f"rung {precision} wrong: {fault}")
            status = 1
        LIBRARY.oracle_close()
    return status


def cannot_run(reason: str) -> int:
    print(f"skipped: {reason}", file=sys.stderr)
    return CANNOT_RUN


@torch.no_grad()
def main() -> int:
    settings = {key: int(value) for key, value in (text.split("=") for text in sys.argv[1:])}
    published = os.environ.get("GPT2_PATH", "")
    if settings["published"] and not (published and Path(published).is_dir()):
        return cannot_run("GPT2_PATH must name a folder with the files of openai-community/gpt2")
    if not importlib.util.find_spec("transformers"):
        return cannot_run("this needs transformers: python3 -m pip install transformers")
    transformers = importlib.import_module("transformers")
    transformers.logging.disable_progress_bar()
    if settings["published"]:
        return check_folder(transformers, published, ["fp32", "bf16"], settings["tokens"])
    with tempfile.TemporaryDirectory() as folder:
        write_random_folder(transformers, folder, settings)
        return check_folder(transformers, folder, ["fp32", *MARGINS], settings["tokens"])


if __name__ == "__main__":
    sys.exit(main())
