"""The state for torch's functional Adam.

`torch.optim.Adam` imports the compiler whatever its arguments. With torch 2.13 that took 1.2 to 2.0 s of
processor time, beside 3.2 to 3.5 s for the Citeseer recipe's fit. It also sets an environment variable.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.optim.adam import adam


@dataclass
class Adam:
    """With `decoupled` it is AdamW. `state` has two running means and a count, by a parameter's place."""

    parameters: list[Tensor]
    learning_rate: float
    weight_decay: float
    decoupled: bool = False
    state: dict[str, list[Tensor]] = field(default_factory=dict)

    @torch.no_grad()
    def step(self, share: float = 1.0) -> None:
        """Update the parameters that have a gradient, and clear it. `share` scales the step size."""
        for at, parameter in enumerate(self.parameters):
            if parameter.grad is None:
                continue
            # Filled only now, since a lazy module has no shapes before its first forward pass.
            if str(at) not in self.state:
                count = parameter.new_zeros(1, dtype=torch.float32)
                self.state[str(at)] = [torch.zeros_like(parameter), torch.zeros_like(parameter), count]
            mean, square, count = self.state[str(at)]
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
                lr=self.learning_rate * share,
                weight_decay=self.weight_decay,
                decoupled_weight_decay=self.decoupled,
                eps=1e-8,
                maximize=False,
            )
            parameter.grad = None
