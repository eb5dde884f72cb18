"""The fitted map from a graph's node data to one balanced matrix."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import sparse

from canonode.errors import InputError
from canonode.features.feature_plan import Part, make_plan
from canonode.features.matrices import divide_rows, row_sums, side_by_side, stacked, stored_values
from canonode.features.samples import NodeData, NodeRows
from canonode.features.scalers import Scaler, Unscaled
from canonode.features.sources import DateSource, MatrixSource, NumberSource, Source, TextModelSource
from canonode.files.allowance import require_room
from canonode.graph.record import Graph, Matrix
from canonode.tables.numbers import Gaps
from canonode.tables.options import option
from canonode.threads import in_order

SCALINGS = ("auto", "none", "row-sum")

# Each holds a block and its temporaries, which a memory plan allows for this many.
_WORKERS = 2
# A kind's share grows with the logarithm of its width, up to this multiple of a lone number's.
_LARGEST_SHARE = 4.0
# Each of these blocks is one table column, however wide it is.
_WHOLE_COLUMNS = {
    "category": ("category", "categories"),
    "tags": ("list of tags", "lists of tags"),
    "text": ("text", "texts"),
    "vector": ("vector", "vectors"),
}


class _Block(NamedTuple):
    role: str
    width: int
    source: Source
    scaler: Scaler
    weight: float
    gaps: Gaps


@dataclass(frozen=True, eq=False, repr=False)
class Featurizer:
    """Turns `Graph.features` and `Graph.columns` into a float32 matrix. Build one with `fit`.

    Attributes:
        scaling: "auto" reads each block's scaling from the data. "none" passes numbers through, and
            "row-sum" then divides each row of them by its sum of absolute values.
        notes: What was left out, and why.
    """

    scaling: str
    _blocks: tuple[_Block, ...]
    notes: tuple[str, ...]

    @classmethod
    def fit(
        cls, graph: Graph, scaling: str = "auto", text_model: str | None = None
    ) -> tuple[Featurizer, Matrix | None]:
        """Give the fitted object and the graph's matrix, which is None without a usable feature.

        A large graph is fitted on a fixed sample of its nodes.
        """
        if (ahead := _ahead.get()) is not None and ahead[0] == (graph, scaling, text_model):
            return ahead[1]
        featurizer, blocks = cls.fit_blocks(NodeData.of(graph), scaling, text_model)
        return featurizer, stacked(blocks, graph.n_nodes)

    @classmethod
    def fit_blocks(
        cls, data: NodeData, scaling: str, text_model: str | None, gather_bytes: int = 0
    ) -> tuple[Featurizer, Iterator[Matrix]]:
        """`fit`, with the matrix as blocks of rows that are made when they are asked for."""
        check_scaling(scaling)
        plan = make_plan(_sample(data), scaled=scaling == "auto", text_model=text_model)
        scalers = [part.scaler.fit(part.raw) for part in plan.parts]
        matrices = [scaler.apply(part.raw) for scaler, part in zip(scalers, plan.parts, strict=True)]
        blocks = tuple(
            _Block(part.role, int(part.raw.shape[1]), part.source, scaler, weight, part.gaps)
            for part, scaler, weight in zip(plan.parts, scalers, _weights(plan.parts, matrices), strict=True)
        )
        notes = plan.notes
        if text_model is not None and not any(block.role == "text" for block in blocks):
            notes.append(f"The text model {text_model!r} was not used, because no column holds free text.")
        if data.is_sampled:
            size = len(data.sampled_nodes)
            notes.append(
                f"The features were fitted on a sample of {size:,} of the {data.n_nodes:,} nodes, and notes "
                "on columns describe that sample. Categories, tags and words that it lacks count as gaps."
            )
        featurizer = cls(scaling, blocks, tuple(notes))
        return featurizer, _beyond_the_sample(
            featurizer._row_blocks(data, featurizer._join(matrices), gather_bytes)
        )

    def transform(self, graph: Graph) -> Matrix | None:
        """The matrix of another graph. Each row depends only on its node's data and on what was fitted."""
        return stacked(self.transform_blocks(NodeData.of(graph)), graph.n_nodes)

    def transform_blocks(self, data: NodeData, gather_bytes: int = 0) -> Iterator[Matrix]:
        """`transform`, as blocks of rows."""
        return self._row_blocks(data, self._apply(_sample(data)), gather_bytes)

    def transform_rows(self, rows: NodeRows, *, as_sparse: bool) -> Matrix | None:
        """`transform` for nodes that are in no graph, in the layout of the matrix that they will join."""
        return self._apply(rows, as_sparse)

    @property
    def column_names(self) -> list[str]:
        """The node columns that it reads."""
        names: list[str] = []
        for source in (block.source for block in self._blocks):
            if isinstance(source, NumberSource | DateSource):
                names += source.names.tolist()
            elif not isinstance(source, MatrixSource):
                names.append(source.name)
        return list(dict.fromkeys(names))

    @property
    def reads_matrix(self) -> bool:
        return any(isinstance(block.source, MatrixSource) for block in self._blocks)

    @property
    def width(self) -> int:
        return sum(block.width for block in self._blocks)

    @property
    def summary(self) -> str:
        """A phrase such as "1,433 counts, log-idf weighted; 3 numbers, robustly scaled; 1 text"."""
        totals: Counter[tuple[str, str]] = Counter()
        for block in self._blocks:
            if block.role in _WHOLE_COLUMNS:
                totals[block.role, ""] += 1
            else:
                divided = self.scaling == "row-sum" and isinstance(block.scaler, Unscaled)
                how = "divided by each row's sum" if divided else block.scaler.phrase
                totals[block.role, f", {how}"] += block.width
        phrases = []
        for (role, how), total in totals.items():
            noun = "embedding column" if role == "embedding" else role
            phrases.append(f"{total:,} {_WHOLE_COLUMNS.get(role, (noun, noun + 's'))[total != 1]}{how}")
        return "; ".join(phrases) or "no features"

    def state(self) -> dict[str, Any]:
        """Everything that `transform` needs, as a JSON tree with NumPy arrays among its leaves."""
        blocks = [
            {"role": block.role, "width": block.width}
            # Within the source, where a version that cannot follow the gap words refuses them.
            | {"source": {"kind": block.source.kind, **vars(block.source), **_saved_gaps(block)}}
            | {"scaler": {"kind": block.scaler.kind, **vars(block.scaler)}, "weight": block.weight}
            for block in self._blocks
        ]
        return {"scaling": self.scaling, "blocks": blocks, "notes": list(self.notes)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Featurizer:
        try:
            blocks = tuple(
                _Block(
                    block["role"],
                    int(block["width"]),
                    _restore(block["source"], Source),
                    _restore(block["scaler"], Scaler),
                    float(block["weight"]),
                    tuple(block["source"].get("gaps", ())) or None,
                )
                for block in state["blocks"]
            )
            return cls(state["scaling"], blocks, tuple(state["notes"]))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The model describes its features in a way that this version does not know ({error}). "
                "If a newer version wrote it, upgrade Canonode."
            ) from error

    def _row_blocks(self, data: NodeData, of_sample: Matrix | None, gather_bytes: int) -> Iterator[Matrix]:
        """The sample's density settles the layout of all blocks."""
        if of_sample is None or not data.is_sampled:
            yield from [] if of_sample is None else [of_sample]
            return
        apply = partial(self._apply, as_sparse=sparse.issparse(of_sample))
        # A text model has its own threads, a tokenizer that threads cannot share, and this thread's device.
        is_shared = not any(isinstance(block.source, TextModelSource) for block in self._blocks)
        with ThreadPoolExecutor(_WORKERS) as pool:
            blocks = data.blocks(gather_bytes)
            made = in_order(pool, apply, blocks, _WORKERS) if is_shared else map(apply, blocks)
            yield from (block for block in made if block is not None)

    def _apply(self, rows: NodeRows, as_sparse: bool | None = None) -> Matrix | None:
        matrices = [
            block.scaler.apply(block.source.read(rows._replace(gaps=block.gaps))) for block in self._blocks
        ]
        return self._join(matrices, as_sparse)

    def _join(self, matrices: list[Matrix], as_sparse: bool | None = None) -> Matrix | None:
        if not matrices:
            return None
        unscaled = []
        for block, matrix in zip(self._blocks, matrices, strict=True):
            if isinstance(block.scaler, Unscaled):
                unscaled.append(matrix)
            elif block.weight != 1:
                stored_values(matrix)[...] *= np.float32(block.weight)
        if self.scaling == "row-sum":
            sums = np.sum([row_sums(matrix, np.abs(stored_values(matrix))) for matrix in unscaled], axis=0)
            for matrix in unscaled:
                divide_rows(matrix, sums)
        return side_by_side(matrices, as_sparse)


Fitted: TypeAlias = "tuple[Featurizer, Matrix | None]"
_ahead: ContextVar[tuple[tuple[Graph, str, str | None], Fitted] | None] = ContextVar("ahead", default=None)


@contextmanager
def fitted_ahead(
    graph: Graph, data: NodeData, scaling: str, text_model: str | None
) -> Iterator[Matrix | None]:
    """Give the matrix, for a plan to count. Within this, `Featurizer.fit` need not make it again."""
    featurizer, blocks = Featurizer.fit_blocks(data, scaling, text_model)
    fitted = featurizer, stacked(blocks, graph.n_nodes)
    token = _ahead.set(((graph, scaling, text_model), fitted))
    try:
        yield fitted[1]
    finally:
        _ahead.reset(token)


def _sample(data: NodeData) -> NodeRows:
    require_room(
        data.fitting_bytes,
        f"Making the features of {data.n_nodes:,} rows",
        f"leave wide columns out with {option('ignore')}",
    )
    return data.sample()


def _beyond_the_sample(blocks: Iterator[Matrix]) -> Iterator[Matrix]:
    """The sources' errors speak of a saved model, which a user who is fitting does not have."""
    try:
        yield from blocks
    except InputError as error:
        raise InputError(
            f"The features were fitted on a sample of the nodes, and another node is unlike it. {error} "
            f"Or leave the column out with {option('ignore')}."
        ) from error


def check_scaling(scaling: str) -> None:
    if scaling not in SCALINGS:
        raise InputError(f"The feature scaling is {scaling!r}. Use one of: {', '.join(SCALINGS)}.")


def _saved_gaps(block: _Block) -> dict[str, list[str]]:
    return {"gaps": list(block.gaps)} if block.gaps else {}


def _restore(saved: dict[str, Any], union: Any) -> Any:
    fields = {name: value for name, value in saved.items() if name != "gaps"}
    return {option.kind: option for option in get_args(union)}[fields.pop("kind")](**fields)


def _weights(parts: Sequence[Part], matrices: Sequence[Matrix]) -> list[float]:
    """A factor for each block, so that the kinds share a mean squared row length of 1."""
    scaled = [at for at, part in enumerate(parts) if part.scaler is not Unscaled]
    weights = [1.0] * len(parts)
    if len(scaled) < 2:
        return weights
    # A category of two values says as much as one boolean.
    widths = {at: max(1, parts[at].raw.shape[1] - (parts[at].role == "category")) for at in scaled}
    shares: dict[int, float] = {}
    for role in {parts[at].role for at in scaled}:
        kin = [at for at in scaled if parts[at].role == role]
        joint, apart = _share(sum(widths[at] for at in kin)), sum(_share(widths[at]) for at in kin)
        shares |= {at: joint * _share(widths[at]) / apart for at in kin}
    total = sum(
        shares[at] * float(np.square(stored_values(matrices[at])).sum(dtype=np.float64)) for at in scaled
    )
    for at in scaled:
        weights[at] = math.sqrt(shares[at] * matrices[at].shape[0] / (total or 1))
    return weights


def _share(width: int) -> float:
    return min(math.log2(1 + width), _LARGEST_SHARE)
