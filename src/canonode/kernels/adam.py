"""Adam on torch's fused kernel. `torch.optim.Adam` imports the compiler, which outlasts a small fit."""

from collections.abc import Iterable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """With `decoupled`, the decay shrinks the weights instead of joining the gradient: AdamW."""

    def __init__(
        self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float, decoupled: bool = False
    ) -> None:
        self._decoupled = decoupled
        self._parameters = list(parameters)
        self._learning_rate = learning_rate
        self._weight_decay = weight_decay
        # Filled on first use, since a lazy module has no shapes before its first forward pass.
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}

    def state(self) -> dict[str, list[NDArray[Any]]]:
        """The running means and step counts so far, by the parameters' places."""
        return {
            str(at): [part.cpu().numpy() for part in self._state[parameter]]
            for at, parameter in enumerate(self._parameters)
            if parameter in self._state
        }

    def restore(self, state: dict[str, list[NDArray[Any]]]) -> None:
        for at, parts in state.items():
            parameter = self._parameters[int(at)]
            mean, square, count = (torch.tensor(part, device=parameter.device) for part in parts)
            self._state[parameter] = mean, square, count.reshape(())

    @torch.no_grad()
    def step(self, share: float = 1.0) -> None:
        """Update the parameters that have a gradient, and clear it. `share` scales the step size."""
        for parameter in self._parameters:
            if parameter.grad is None:
                continue
            if parameter not in self._state:
                count = parameter.new_zeros((), dtype=torch.float32)
                self._state[parameter] = torch.zeros_like(parameter), torch.zeros_like(parameter), count
            mean, square, count = self._state[parameter]
            adam(
                [parameter],
                [parameter.grad.to_dense()],
                [mean],
                [square],
                [],
                [count],
                fused=parameter.is_contiguous(),
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self._learning_rate * share,
                weight_decay=self._weight_decay,
                decoupled_weight_decay=self._decoupled,
                eps=1e-8,
                maximize=False,
            )
            parameter.grad = None
