"""What a CUDA graph cannot record, found on the CPU."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

# They read a tensor into Python, make one from Python values, or have a shape that data decides.
_FORBIDDEN = {"_local_scalar_dense", "is_nonzero", "equal", "lift_fresh", "nonzero", "bincount"}
_FORBIDDEN |= {"masked_select", "_unique2", "unique_dim", "repeat_interleave", "multinomial"}


class Recordable(TorchDispatchMode):
    """Inside, an operation that would break the recording fails."""

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.__name__.split(".")[0]
        assert name not in _FORBIDDEN, f"{name} cannot be recorded"
        if name in ("index", "index_put", "index_put_"):
            masks = [it for it in args[1] if it is not None and it.dtype == torch.bool]
            assert not masks, "indexing by a mask cannot be recorded"
        return func(*args, **(kwargs or {}))
