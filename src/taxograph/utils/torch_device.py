"""Selection of the torch device, dtype and attention backend."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from taxograph.utils.exceptions import InputError


def select_device() -> torch.device:
    """Return the device that `TAXOGRAPH_DEVICE` names, else an available accelerator, else the CPU."""
    if name := os.environ.get("TAXOGRAPH_DEVICE"):
        try:
            return torch.empty(0, device=name).device
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"TAXOGRAPH_DEVICE={name} cannot be used ({error}). Try cpu.") from None
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def resolve_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the dtype for a `precision` setting.

    `auto` selects bfloat16 only where `device` supports it natively, because emulation is slower than float32.
    """
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def disable_cudnn_attention() -> Iterator[None]:
    """Disable cuDNN attention within the block. It builds a plan per batch shape, which takes longer than the batch."""
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)
