"""A small language model, with places to plant problems in."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self, width: int, fused: bool) -> None:
        super().__init__()
        self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))
        self.fused = fused

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            f(x).unflatten(-1, (-1, 16)).transpose(1, 2)
            for f in (self.q, self.k, self.v)
        )
        if self.fused:
            y = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        else:
            future = torch.ones(
                x.shape[1], x.shape[1], dtype=torch.bool, device=x.device
            ).triu(1)
            y = (q @ k.mT / 4).masked_fill(future, -torch.inf).softmax(-1) @ v
        result: Tensor = self.out(y.transpose(1, 2).flatten(2))
        return result


class Block(nn.Module):
    def __init__(self, width: int, fused: bool) -> None:
        super().__init__()
        self.norm1: nn.Module = nn.LayerNorm(width)
        self.attention = Attention(width, fused)
        self.norm2: nn.Module = nn.LayerNorm(width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attention(self.norm1(x))
        result: Tensor = x + self.mlp(self.norm2(x))
        return result


class Formula(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def transformer(width: int = 64, blocks: int = 4) -> nn.Sequential:
    """Every other block spells its attention out."""
    return nn.Sequential(*(Block(width, index % 2 == 0) for index in range(blocks)))
