"""Every private name of torch's that we rely on. None has a public twin in all the versions that we allow."""

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

__all__ = ["processor_has_bfloat16", "tree_leaves", "tree_map_only"]


def processor_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
