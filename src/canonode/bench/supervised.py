"""References that see the training labels, on PyTorch Geometric's layers."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import fmean
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, dropout

from canonode.errors import InputError, MissingExtraError
from canonode.evaluation.probes import ProbeScore
from canonode.graph.record import Graph, Split
from canonode.kernels.adam import Adam
from canonode.kernels.feature_products import DroppedFeatures
from canonode.kernels.hardware import resolve_device
from canonode.kernels.smoothing import in_units, typical_weight
from canonode.methods.base import EpochCallback, Method, draw_seed
from canonode.methods.cca_ssg.recipes import RECIPES
from canonode.methods.node_inputs import NodeInputs, NoFeaturesError, check_input_parameters
from canonode.methods.training.loop import seeded_globally
from canonode.methods.training.trained import MAX_EPOCHS
from canonode.methods.training.views import edge_list
from canonode.parameters import check_between, check_choice, check_integer, check_number

_CITATION_GRAPHS = ("cora", "citeseer", "pubmed")
_STOPPING_RULES = ("window", "loss", "accuracy", "both")


@dataclass(kw_only=True, eq=False, repr=False)
class Reference(Method):
    """A classifier of nodes. It trains on the training nodes, and chooses by the validation nodes."""

    device: str = "auto"
    random_state: int | None = None

    def score(self, graph: Graph, split: Split, on_epoch: EpochCallback | None = None) -> ProbeScore:
        self._check_parameters()
        self._require_libraries()
        assert graph.labels is not None
        device, seed = resolve_device(self.device), draw_seed(self.random_state)
        labels = torch.tensor(graph.labels, device=device)
        known = labels.clone().index_fill_(0, torch.tensor(split.test, device=device), -1)
        with seeded_globally(seed, device):
            guesses = self._class_scores(graph, known, split, seed, on_epoch).argmax(1)
        return ProbeScore(*(float((guesses[rows] == labels[rows]).double().mean()) for rows in split[1:]))

    def _require_libraries(self) -> None:
        if find_spec("torch_geometric") is None:
            raise MissingExtraError("A supervised reference", "torch_geometric")

    def _check_parameters(self) -> None:
        resolve_device(self.device)

    @abstractmethod
    def _class_scores(
        self, graph: Graph, labels: Tensor, split: Split, seed: int, on_epoch: EpochCallback | None
    ) -> Tensor: ...


@dataclass(kw_only=True, eq=False, repr=False)
class LabelPropagation(Reference):
    """Y ← α S Y + (1 − α) Y₀, with S the normalised adjacency. The settings are those of DGL's example."""

    _recipes: ClassVar[dict[str, dict[str, Any]]] = {
        "cora": {},
        "citeseer": {"steps": 100, "alpha": 0.99},
        "pubmed": {"steps": 60, "alpha": 1.0},
    }

    steps: int = 10
    alpha: float = 0.5

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("steps", self.steps, 1, 10_000)
        check_between("alpha", self.alpha, 0, 1)

    def _class_scores(
        self, graph: Graph, labels: Tensor, split: Split, seed: int, on_epoch: EpochCallback | None
    ) -> Tensor:
        from torch_geometric import nn
        from torch_geometric.nn.conv.gcn_conv import gcn_norm

        start = torch.zeros(graph.n_nodes, int(labels.max()) + 1, device=labels.device)
        start[split.train, labels[split.train]] = 1
        edges, weights = gcn_norm(*_edge_list(graph, labels.device), graph.n_nodes, add_self_loops=False)
        spread: Tensor = nn.LabelPropagation(self.steps, self.alpha)(start, edges, edge_weight=weights)
        return spread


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


def _recipes(citation: dict[str, Any], other: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """The authors' settings for the citation graphs, and those of Shchur et al. for the other four."""
    shared = {"epochs": 100_000, "stopping": "loss", "patience": 50, "feature_scaling": "none"}
    return {
        name: {"feature_scaling": "row-sum"} | citation if name in _CITATION_GRAPHS else shared | other
        for name in RECIPES
    }


_KIPF = {"hidden": 16, "epochs": 200, "stopping": "window", "patience": 10, "decay_all": False}
_SHCHUR = {"dropout": 0.8, "weight_decay": 1e-3}


@dataclass(kw_only=True, eq=False, repr=False)
class MLP(Reference):
    """Two layers with dropout on the input of each.

    Args:
        decay_all: Whether the weight decay reaches more than the first layer's weights.
        stopping: One of the rules of `Stopper`.
    """

    _sees_edges: ClassVar[bool] = False
    _recipes: ClassVar[dict[str, dict[str, Any]]] = _recipes(
        _KIPF, _SHCHUR | {"learning_rate": 0.005, "weight_decay": 0.01}
    )

    hidden: int = 64
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 5e-4
    decay_all: bool = True
    epochs: int = 1000
    stopping: str = "loss"
    patience: int = 50
    feature_scaling: str = "auto"

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("hidden", self.hidden, 1, 1024)
        check_number("dropout", self.dropout, below=1)
        check_number("learning_rate", self.learning_rate, positive=True)
        check_number("weight_decay", self.weight_decay)
        check_integer("epochs", self.epochs, 1, MAX_EPOCHS)
        if not isinstance(self.decay_all, bool):
            raise InputError(f"decay_all is {self.decay_all!r}. Use true or false.")
        check_choice("stopping", self.stopping, _STOPPING_RULES)
        check_integer("patience", self.patience, 1, MAX_EPOCHS)
        check_input_parameters(self.feature_scaling, None)

    def _layers(self, graph: Graph, n_classes: int, device: torch.device) -> tuple[Any, Any, tuple[Any, ...]]:
        """What follows the first product, what follows the activation, and the other arguments of both."""
        from torch_geometric.nn import Linear

        return (
            torch.nn.Identity(),
            Linear(self.hidden, n_classes, bias=False, weight_initializer="glorot"),
            (),
        )

    def _first_width(self) -> int:
        return self.hidden

    def _activated(self, values: Tensor) -> Tensor:
        return values.relu()

    def _class_scores(
        self, graph: Graph, labels: Tensor, split: Split, seed: int, on_epoch: EpochCallback | None
    ) -> Tensor:
        device = labels.device
        inputs, matrix = NodeInputs.fit(graph, self.feature_scaling, None, seed, device)
        if inputs.structure is not None and not self._sees_edges:
            raise NoFeaturesError
        features = DroppedFeatures(matrix, device)
        weight = torch.nn.init.xavier_uniform_(
            torch.empty(features.width, self._first_width(), device=device)
        )
        first, second, edges = self._layers(graph, int(labels.max()) + 1, device)
        layers = torch.nn.ModuleList([first, second]).to(device)
        optimisers = (
            Adam([weight.requires_grad_()], self.learning_rate, self.weight_decay),
            Adam(list(layers.parameters()), self.learning_rate, self.weight_decay * self.decay_all),
        )

        def logits(training: bool) -> Tensor:
            layers.train(training)
            with torch.set_grad_enabled(training):
                hidden = self._activated(first(features.times(weight, self.dropout * training), *edges))
                output: Tensor = second(dropout(hidden, self.dropout, training), *edges)
            return output

        stopper = Stopper(self.stopping, self.patience, logits(False))
        for epoch in range(1, self.epochs + 1):
            with torch.enable_grad():
                loss = cross_entropy(logits(True)[split.train], labels[split.train])
                loss.backward()
            for optimiser in optimisers:
                optimiser.step()
            if on_epoch is not None:
                on_epoch(epoch, self.epochs, loss.item())
            penalty = self.weight_decay / 2 * weight.detach().square().sum().item()
            if stopper.has_seen_enough(logits(False), labels, split.validation, penalty):
                break
        return stopper.chosen


@dataclass(kw_only=True, eq=False, repr=False)
class GCN(MLP):
    """Kipf and Welling, ICLR 2017."""

    _sees_edges = True
    _recipes: ClassVar[dict[str, dict[str, Any]]] = _recipes(_KIPF, _SHCHUR)

    def _layers(self, graph: Graph, n_classes: int, device: torch.device) -> tuple[Any, Any, tuple[Any, ...]]:
        from torch_geometric.nn import GCNConv
        from torch_geometric.nn.conv.gcn_conv import gcn_norm

        ends, weights = gcn_norm(*_edge_list(graph, device), graph.n_nodes)
        # As a sparse matrix it is one product. As a list it is a message for each edge, and far slower.
        matrix = torch.sparse_coo_tensor(ends, weights, check_invariants=True).coalesce().to_sparse_csr()
        first, second = (GCNConv(self.hidden, width, normalize=False) for width in (self.hidden, n_classes))
        first.lin = torch.nn.Identity()
        return first, second, (matrix,)


_VELICKOVIC = {"epochs": 100_000, "stopping": "both", "patience": 100}


@dataclass(kw_only=True, eq=False, repr=False)
class GAT(MLP):
    """Veličković et al., ICLR 2018. `hidden` is the width of a head. It ignores edge weights."""

    _sees_edges = True
    _recipes: ClassVar[dict[str, dict[str, Any]]] = _recipes(
        _VELICKOVIC, {"attention_dropout": 0.3, "learning_rate": 0.01, "weight_decay": 0.01}
    )
    _recipes["citeseer"] = _recipes["cora"] | {"stopping": "accuracy"}
    _recipes["pubmed"] = _recipes["cora"] | {"output_heads": 8, "learning_rate": 0.01, "weight_decay": 1e-3}

    hidden: int = 8
    heads: int = 8
    output_heads: int = 1
    dropout: float = 0.6
    attention_dropout: float = 0.6
    learning_rate: float = 0.005

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("heads", self.heads, 1, 64)
        check_integer("output_heads", self.output_heads, 1, 64)
        check_number("attention_dropout", self.attention_dropout, below=1)

    def _first_width(self) -> int:
        return self.hidden * self.heads

    def _activated(self, values: Tensor) -> Tensor:
        return torch.nn.functional.elu(values)

    def _layers(self, graph: Graph, n_classes: int, device: torch.device) -> tuple[Any, Any, tuple[Any, ...]]:
        from torch_geometric.nn import GATConv
        from torch_geometric.utils import add_self_loops

        shared = {
            "in_channels": self._first_width(),
            "dropout": self.attention_dropout,
            "add_self_loops": False,
        }
        first = GATConv(out_channels=self.hidden, heads=self.heads, **shared)
        first.lin = torch.nn.Identity()
        second = GATConv(out_channels=n_classes, heads=self.output_heads, concat=False, **shared)
        return first, second, add_self_loops(_edge_list(graph, device)[0], num_nodes=graph.n_nodes)[:1]


REFERENCES: dict[str, type[Reference]] = {
    "mlp": MLP,
    "label-propagation": LabelPropagation,
    "gcn": GCN,
    "gat": GAT,
}


def _edge_list(graph: Graph, device: torch.device) -> tuple[Tensor, Tensor]:
    return edge_list(in_units(graph.adjacency, typical_weight(graph.adjacency)), device)
