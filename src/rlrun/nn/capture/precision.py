"""Matrix products in bfloat16, for functions that are written in float32."""

from typing import Any, Literal

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

Precision = Literal["float32", "bf16"]

SMALLEST_SIDE = 128  # below this the casts cost more than they save


class BFloat16Products(TorchFunctionMode):
    """Rounds the factors and the result of each large product, and so those of its gradients.

    Only one seed's shapes decide, so the stack does not.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.bmm, torch.baddbmm) and not kwargs:
            *bias, left, right = args
            if min(*left.shape[1:], right.shape[2]) >= SMALLEST_SIDE:
                product: Tensor = torch.bmm(left.bfloat16(), right.bfloat16()).float()
                return product + bias[0] if bias else product
        return func(*args, **(kwargs or {}))
