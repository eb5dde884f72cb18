"""CCA-SSG: one encoder, trained so that two views agree while its dimensions stay uncorrelated."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import torch
from scipy import sparse
from torch import Tensor

from canonode.errors import InputError
from canonode.files.resources import shown_size
from canonode.graph.record import Graph, Matrix
from canonode.kernels.hardware import resolve_device, resolve_dtype
from canonode.methods.base import EpochCallback, Scalable
from canonode.methods.cca_ssg.batches import Batches, stored_neighbours
from canonode.methods.cca_ssg.footprint import Footprint
from canonode.methods.cca_ssg.inference import infer
from canonode.methods.cca_ssg.recipes import RECIPES
from canonode.methods.cca_ssg.shards import Shard
from canonode.methods.node_inputs import NodeInputs
from canonode.methods.training.loop import Objective, Resumption, check_trainable, copy_of, seeded_globally
from canonode.methods.training.trained import Setup, Trained, Traits
from canonode.methods.training.views import Augmentation, MaskedViews
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder
from canonode.nn.encoders import MAX_LAYERS, LayeredEncoder
from canonode.parameters import check_choice, check_integer, check_number, check_shape
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.distributed.synced import average_gradients_
from canonode.scale.job import Job
from canonode.scale.memory_plan import Budget, Needs, Size
from canonode.scale.sampling import Neighbours
from canonode.scale.space import RowMatrix, WholeSpace

_ENCODERS: dict[str, type[LayeredEncoder]] = {"gcn": GCNEncoder, "mlp": MLPEncoder}


@dataclass(kw_only=True, eq=False, repr=False)
class CCASSG(Trained, Scalable):
    """The method of Zhang, Wu, Yan, Wipf and Yu, NeurIPS 2021 (arXiv 2106.12484).

    It has the methods and attributes of `Embedder`.

    Args:
        n_components: The width of the vectors and of the hidden layers.
        encoder: "gcn", "mlp", or a module with `forward(x, edge_index, edge_weight)`. A copy of the
            module is trained, and it sets its own width and depth. `x` is dense and holds the prepared
            features: "auto" scaling drops constant columns, and a lazy first layer fits any width.
        n_layers: The encoder's depth.
        decorrelation: λ as in the authors' code. "auto" is 0.512 over the width.
        invariance: The weight of the loss's other term, which only an ablation changes.
        edge_drop: The chance that a view lacks one direction of an edge.
        feature_mask: The chance that a view lacks a feature column.
        epochs: The number of Adam steps, each on the whole graph or on one batch.
        batch_size: The nodes in a step, drawn at random. None takes them all.
        fanout: The most neighbours that a node in a batch reads in each layer.
        learning_rate: Adam's step size.
        weight_decay: Adam's L2 penalty.
        feature_scaling: "auto" reads the scaling from the data, "none" keeps numbers as they are, and
            "row-sum" divides each row by its sum.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        device: "auto" takes a GPU if there is one; else "cpu", "cuda" or "cuda:N".
        precision: "float32", "bfloat16", or "auto" for bfloat16 where the hardware has it and the
            encoder is one of ours. Weights and the returned vectors are always float32.
        random_state: The seed. None draws a new one.

    Attributes:
        encoder_: The trained module.
        loss_curve_: The loss in each epoch.

    Examples:
        >>> trained = cn.CCASSG(n_components=16, epochs=10, random_state=0).fit(graph)
        >>> trained.transform(graph).shape, len(trained.loss_curve_)
        ((480, 16), 10)
    """

    _method = "cca-ssg"
    _traits = Traits("feature with feature", False, False, False, False, "O(D²)")
    _recipes: ClassVar[dict[str, dict[str, Any]]] = {
        name: recipe.model_parameters() for name, recipe in RECIPES.items()
    }

    encoder: str | torch.nn.Module = "gcn"
    n_layers: int = 2
    decorrelation: float | str = "auto"
    invariance: float = 1.0
    edge_drop: float = 0.4
    feature_mask: float = 0.2
    batch_size: int | None = None
    fanout: int = 10

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_layers", self.n_layers, 1, MAX_LAYERS)
        check_number("edge_drop", self.edge_drop, below=1)
        check_number("feature_mask", self.feature_mask, below=1)
        if not isinstance(self.encoder, torch.nn.Module):
            check_choice("encoder", self.encoder, _ENCODERS)
        else:
            check_trainable(self.encoder)
        check_integer("fanout", self.fanout, 1, 2**20)
        if self.batch_size is not None:
            check_integer("batch_size", self.batch_size, 2, 2**40)
            self._require_own_encoder(f"batch_size={self.batch_size}", "leave batch_size out")
        CCALoss(self.decorrelation, invariance=self.invariance)

    def _require_own_encoder(self, use: str, remedy: str) -> None:
        if not isinstance(self.encoder, str):
            raise InputError(
                f"The encoder {type(self.encoder).__name__} cannot be used with {use}, since its depth and "
                f"what it makes of degrees are unknown. Use encoder='gcn' or 'mlp', or {remedy}."
            )

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        if self.batch_size is None:
            return super()._fit(graph, seed, on_epoch)
        device = resolve_device(self.device)
        self._inputs, features = NodeInputs.fit(graph, self.feature_scaling, self.text_model, seed, device)
        adjacency, ranks = self._inputs.adjacency(graph), Ranks(device=device)
        neighbours = Neighbours(adjacency.indptr, adjacency.indices, adjacency.data.take, adjacency.sum(1))
        self._train_on(features, neighbours, seed, on_epoch, ranks, None)
        return self._infer(features, adjacency, record=True)

    def _encode(self, features: Matrix, adjacency: sparse.csr_array) -> Tensor:
        if self.batch_size is None or not isinstance(self.encoder, str):
            return super()._encode(features, adjacency)
        self.encoder_.to(resolve_device(self.device))
        return self._infer(features, adjacency, record=False)

    def _infer(self, features: Matrix, adjacency: sparse.csr_array, *, record: bool) -> Tensor:
        """The layers stay in main memory, since a graph that needs batches may not fit the GPU."""
        space = WholeSpace(adjacency, torch.device("cpu"))
        return space.whole(infer(self._own_encoder, space, space.rows_of(features), record=record))

    def _fit_blocks(self, job: Job, seed: int, on_epoch: EpochCallback | None) -> RowMatrix:
        self._require_own_encoder("a store", "read the graph into memory")
        self._inputs, features = NodeInputs.fit_blocks(job, self.feature_scaling, self.text_model, seed)
        edges = job if self.batch_size is None else stored_neighbours(job, self._inputs.weight_unit)
        self._train_on(features, edges, seed, on_epoch, job.ranks, job.checkpoint)
        return infer(self._own_encoder, job.space, job.space.rows_of(features), record=True)

    def _transform_blocks(self, job: Job) -> RowMatrix:
        self._require_own_encoder("a store", "read the graph into memory")
        features = self._inputs.transform_blocks(job)
        return infer(self._own_encoder.to(job.ranks.device), job.space, job.space.rows_of(features))

    def _train_on(
        self,
        features: Matrix,
        edges: Job | Neighbours,
        seed: int,
        on_epoch: EpochCallback | None,
        ranks: Ranks,
        checkpoint: Checkpoint | None,
    ) -> None:
        """Train a new encoder on this rank's part of each step: its share of a job's edges, or of a batch."""
        device, generator = ranks.device, torch.Generator().manual_seed(seed)
        dtype = resolve_dtype(self.precision, device)
        self.encoder_ = self._new_encoder(generator).to(device)
        part: Shard | Batches
        if isinstance(edges, Job):
            part = Shard(self._own_encoder, edges, features, dtype)
        else:
            assert self.batch_size is not None
            part = Batches(
                self._own_encoder, features, edges, int(self.batch_size), int(self.fanout), ranks, dtype
            )
        augmentation = Augmentation(self.edge_drop, self.feature_mask, generator)
        loss = CCALoss(self.decorrelation, invariance=self.invariance)
        objective = Objective(
            [self.encoder_],
            partial(part.draw_loss, loss, augmentation),
            same_shapes=self.batch_size is None,
            before_step=partial(average_gradients_, ranks, list(self.encoder_.parameters())),
        )
        self._train(objective, on_epoch, None if checkpoint is None else Resumption(checkpoint, generator))
        self.encoder_.eval()
        steps = "epochs" if self.batch_size is None else f"batches of {self.batch_size:,} nodes"
        self._summarise(dtype, device, steps)

    @property
    def _own_encoder(self) -> GCNEncoder | MLPEncoder:
        assert isinstance(self.encoder_, GCNEncoder | MLPEncoder)
        return self.encoder_

    def _whole_bytes(self, size: Size) -> int:
        return self._footprint(size, 1).in_memory(self.batch_size)

    def _needs(self, size: Size) -> Needs:
        return self._footprint(size, 1).of_inference()

    def _adapt(self, size: Size, budget: Budget, n_ranks: int) -> str | None:
        given, footprint = self.batch_size, self._footprint(size, n_ranks)
        self.batch_size = footprint.batch_size_within(budget, given, resolve_device(self.device))
        if self.batch_size == given:
            return None
        full = shown_size(footprint.of_training(None))
        return f"batch_size={self.batch_size}, since full batch would take {full}"

    def _footprint(self, size: Size, n_ranks: int) -> Footprint:
        shape = map(int, (self.n_components, self.n_layers, self.fanout))
        dtype = resolve_dtype(self.precision, resolve_device(self.device))
        return Footprint(size, n_ranks, self.encoder != "mlp", dtype.itemsize, *shape)

    def _new_encoder(self, generator: torch.Generator) -> torch.nn.Module:
        if isinstance(self.encoder, torch.nn.Module):
            return copy_of(self.encoder)
        build = _ENCODERS[self.encoder]
        return build(self._inputs.width, self.n_components, n_layers=self.n_layers, generator=generator)

    def _objective(self, setup: Setup) -> Objective:
        augmentation = Augmentation(self.edge_drop, self.feature_mask, setup.generator)
        loss = CCALoss(self.decorrelation, invariance=self.invariance)
        views = setup.views
        if isinstance(views, MaskedViews):
            views = views.in_fastest_order(setup.dtype)
        return Objective([self.encoder_], partial(views.draw_loss, loss, augmentation, setup.dtype))

    def _global_randomness(self, seed: int, device: torch.device) -> AbstractContextManager[None]:
        return nullcontext() if isinstance(self.encoder, str) else seeded_globally(seed, device)

    def _check_saved_weights(self, weights: dict[str, Any]) -> None:
        for layer in range(self.n_layers if isinstance(self.encoder, str) else 0):
            name, n_rows = f"weights.{layer}", self.n_components if layer else self._inputs.width
            check_shape(name, weights[name], n_rows, self.n_components)
