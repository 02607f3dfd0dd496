"""A checkpoint's folder to a policy."""

from pathlib import Path

import torch

from neo_core.errors import NeoError
from neo_learn.inference import best_device
from neo_learn.training import checkpoint
from neo_policy.guard import blaming
from neo_policy.layout import Policy


def load(folder: Path, device: str | None = None, threads: int | None = None) -> Policy:
    if threads:
        torch.set_num_threads(threads)
    device = _usable(device) if device else str(best_device())
    with blaming(f"loading {folder}"):
        if (folder / checkpoint.DESCRIPTION).is_file():
            from neo_learn import policy

            return policy.load(folder, device)
    raise NeoError(f"{folder}: not a policy; give the folder that `neo train policy` wrote")


def _usable(device: str) -> str:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError):
        raise NeoError(f"PyTorch has no device '{device}' here; give cpu, cuda or cuda:N") from None
    return device
