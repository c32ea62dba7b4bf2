"""libwarpwise-models from Python, with the structs' layouts taken from the public headers."""

import ctypes
import itertools
import os
from typing import Any

import headers
import torch
from torch import Tensor

LIBRARY = ctypes.CDLL(os.environ["WARPWISE_EXTENSION"])
Config, Batch, Parameter = (headers.ctype(f"ww_{s}") for s in ("config", "batch", "parameter"))
LIBRARY.ww_last_error.restype = ctypes.c_char_p
LIBRARY.ww_model_config.restype = ctypes.POINTER(Config)
LIBRARY.ww_model_parameter.restype = ctypes.POINTER(Parameter)


def as_argument(value: Any) -> Any:
    if isinstance(value, Tensor):
        return ctypes.c_void_p(value.data_ptr())
    if isinstance(value, ctypes.Structure):
        return ctypes.byref(value)
    if isinstance(value, int):
        return ctypes.c_int64(value)
    return value.encode() if isinstance(value, str) else value


def call(function: str, *arguments: Any) -> None:
    if LIBRARY[function](*map(as_argument, arguments)):
        raise RuntimeError(LIBRARY.ww_last_error().decode())


def configured(kind: str, settings: dict[str, Any]) -> Any:
    config = Config()
    call("ww_config_open", kind, config)
    for key, value in settings.items():
        call("ww_config_set", config, f"{key}={value}")
    return config


class Model:
    def __init__(self, config: Any, data: ctypes.c_void_p | None = None) -> None:
        self.handle = ctypes.c_void_p()
        call("ww_model_create", config, data, ctypes.byref(self.handle))
        self.config = LIBRARY.ww_model_config(self.handle).contents
        self.about: dict[str, Any] = {}
        for index in itertools.count():
            found = LIBRARY.ww_model_parameter(self.handle, index)
            if not found:
                break
            self.about[ctypes.string_at(found.contents.name).decode()] = found.contents

    def read(self, name: str, function: str = "ww_model_read") -> Tensor:
        about = self.about[name]
        values = torch.empty(about.shape[: about.rank])
        call(function, self.handle, name, values, about.count)
        return values

    def write(self, name: str, values: Tensor) -> None:
        call("ww_model_write", self.handle, name, values.float().contiguous(), values.numel())

    def run(self, function: str, inputs: Tensor, labels: Tensor, output: Tensor) -> Tensor:
        """ww_model_backward or ww_model_predict."""
        kept = inputs.float() if inputs.is_floating_point() else inputs.int(), labels.int()
        member = "features" if inputs.is_floating_point() else "tokens"
        batch = Batch(count=len(inputs), length=inputs.shape[1], labels=kept[1].data_ptr())
        setattr(batch, member, kept[0].data_ptr())
        call(function, self.handle, batch, output)
        return output

    def destroy(self) -> None:
        LIBRARY.ww_model_destroy(self.handle)
