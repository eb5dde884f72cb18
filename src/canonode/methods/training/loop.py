"""The one training loop, and the handling of a trained module's weights."""

import copy
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.errors import InputError, TrainingError
from canonode.kernels.adam import Adam
from canonode.kernels.memory import reusing_memory
from canonode.methods.base import EpochCallback
from canonode.scale.checkpoint import Checkpoint

_GLOBAL_GENERATOR = threading.RLock()
_STATE_NAME = "training"


@dataclass(frozen=True)
class Objective:
    """What to train, and how. Progress is the share of the epochs that is done.

    Attributes:
        patience: Stop after this many epochs without a new lowest loss, and restore the weights that had it.
        schedule: From the progress to the share of the step size.
        same_shapes: Whether the steps' matrices are alike. If not, buffers kept for reuse would pile up.
        before_step: May change the gradients.
        after_step: Is told the progress.
    """

    modules: Sequence[torch.nn.Module]
    draw_loss: Callable[[], Tensor]
    patience: int | None = None
    schedule: Callable[[float], float] = lambda _: 1.0
    decoupled_decay: bool = False
    same_shapes: bool = True
    before_step: Callable[[], None] = lambda: None
    after_step: Callable[[float], None] = lambda _: None


@dataclass(frozen=True)
class Resumption:
    """Keeps the progress of an objective that has no patience, and whose only randomness is `generator`."""

    checkpoint: Checkpoint
    generator: torch.Generator

    def save(self, module: torch.nn.Module, optimiser: Adam, losses: list[float]) -> None:
        state = {
            "weights": weights_of(module),
            "adam": {at: [part.cpu().numpy() for part in parts] for at, parts in optimiser.state.items()},
            "generator": self.generator.get_state().numpy(),
            "losses": np.array(losses),
        }
        self.checkpoint.save(_STATE_NAME, state)

    def restore(self, module: torch.nn.Module, optimiser: Adam) -> list[float]:
        """Go back to what was last saved, if anything was, and give the losses until then."""
        state = self.checkpoint.load(_STATE_NAME)
        if state is None:
            return []
        restore_weights(module, state["weights"])
        for at, parts in state["adam"].items():
            optimiser.state[at] = [torch.tensor(part).to(optimiser.parameters[0].device) for part in parts]
        self.generator.set_state(torch.tensor(state["generator"]))
        losses: list[float] = state["losses"].tolist()
        return losses


def train(
    objective: Objective,
    *,
    epochs: int,
    learning_rate: float,
    weight_decay: float,
    on_epoch: EpochCallback | None,
    resumption: Resumption | None = None,
) -> NDArray[np.float64]:
    """Take one Adam step on each drawn loss, and return the losses."""
    module = torch.nn.ModuleList(objective.modules)
    module.zero_grad()
    optimiser = Adam(list(module.parameters()), learning_rate, weight_decay, objective.decoupled_decay)
    losses = [] if resumption is None else resumption.restore(module, optimiser)
    module.train()
    lowest, lowest_at, best_weights = math.inf, 0, None
    with reusing_memory() if objective.same_shapes else nullcontext():
        for done in range(len(losses), epochs):
            with torch.enable_grad():
                loss = objective.draw_loss()
                losses.append(loss.item())
                if not math.isfinite(losses[-1]):
                    raise TrainingError(
                        f"The loss became {losses[-1]} in epoch {done + 1}. Lower learning_rate (now "
                        f"{learning_rate:g}), or bring huge features into range with feature_scaling='auto'."
                    )
                loss.backward()
            if objective.patience is not None and losses[-1] < lowest:
                lowest, lowest_at, best_weights = losses[-1], done, copy.deepcopy(module.state_dict())
            objective.before_step()
            optimiser.step(objective.schedule(done / epochs))
            objective.after_step(done / epochs)
            if resumption is not None and (done + 1 == epochs or resumption.checkpoint.is_due()):
                resumption.save(module, optimiser, losses)
            if on_epoch is not None:
                on_epoch(done + 1, epochs, losses[-1])
            if done - lowest_at == objective.patience:
                break
    if best_weights is not None:
        module.load_state_dict(best_weights)
    return np.array(losses)


@contextmanager
def seeded_globally(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generator, which a user's dropout draws from, and put it back afterwards.

    All threads share that generator, so they take turns.
    """
    gpus = [device.index] if device.type == "cuda" else []
    with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        yield


def check_trainable(module: torch.nn.Module) -> None:
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError(f"The encoder {type(module).__name__} has nothing to train. Give it parameters.")
    for layer in module.modules():
        if getattr(layer, "cached", None) is True:
            raise InputError(
                f"The encoder's {type(layer).__name__} has cached=True, so it would use the first view's "
                "edges for every later view and graph. Build it with cached=False."
            )


def checked_output(output: object, n_rows: int, noun: str) -> Tensor:
    """What a user's encoder returned."""
    if not isinstance(output, Tensor) or output.dim() != 2 or len(output) != n_rows:
        given = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise InputError(
            f"The encoder returned {given}. It must return a row for each of the {n_rows:,} {noun}."
        )
    return output


def copy_of(module: torch.nn.Module) -> torch.nn.Module:
    """A deep copy. Torch alone cannot copy the buffers of a lazy module that has not run."""
    fresh: dict[int, Any] = {
        id(buffer): torch.nn.UninitializedBuffer(device=buffer.device, dtype=buffer.dtype)  # type: ignore[call-arg]
        for buffer in module.buffers()
        if isinstance(buffer, torch.nn.UninitializedBuffer)
    }
    return copy.deepcopy(module, fresh)


def weights_of(module: torch.nn.Module) -> dict[str, NDArray[Any]]:
    return {
        name: (value.float() if value.dtype == torch.bfloat16 else value).cpu().numpy()
        for name, value in module.state_dict().items()
    }


def restore_weights(module: torch.nn.Module, weights: dict[str, NDArray[Any]]) -> None:
    try:
        module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    except RuntimeError as error:
        raise InputError(
            f"The saved weights do not fit the encoder. Pass a module built like the trained one. {error}"
        ) from error
    module.eval()
