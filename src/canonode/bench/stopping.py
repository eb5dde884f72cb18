"""When a supervised network stops, and which epoch's answers count."""

import math
from statistics import fmean
from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

STOPPING_RULES = ("window", "loss", "accuracy", "both")


class Stopper:
    """Watches the validation nodes.

    "window" stops when their loss plus the weights' penalty passes its mean over the last `patience`
    epochs. The other rules stop after `patience` epochs without a better "loss", "accuracy" or either of
    "both", and choose the last epoch that was best in all that they watch.
    """

    def __init__(self, rule: str, patience: int, untrained: Tensor) -> None:
        self._rule, self._patience, self.chosen = rule, patience, untrained
        self._losses: list[float] = []
        self._best, self._waited = {"loss": -math.inf, "accuracy": -math.inf}, 0

    def has_seen_enough(self, logits: Tensor, labels: Tensor, rows: Any, penalty: float) -> bool:
        loss = cross_entropy(logits[rows], labels[rows]).item()
        if self._rule == "window":
            recent, self.chosen = self._losses[-self._patience :], logits
            self._losses.append(loss + penalty)
            return len(recent) == self._patience and loss + penalty > fmean(recent)
        now = {"loss": -loss, "accuracy": float((logits[rows].argmax(1) == labels[rows]).sum())}
        watched = [name for name in now if self._rule in (name, "both")]
        if all(now[name] >= self._best[name] for name in watched):
            self.chosen = logits
        self._waited = 0 if any(now[name] > self._best[name] for name in watched) else self._waited + 1
        self._best = {name: max(now[name], self._best[name]) for name in now}
        return self._waited >= self._patience
