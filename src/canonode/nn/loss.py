"""The CCA-SSG objective."""

import torch
from torch import Tensor

from canonode.errors import InputError
from canonode.kernels.hardware import accumulator_dtype
from canonode.kernels.moments import Total, gram, pair_moments, squares_from_identity
from canonode.parameters import check_number

# The published 1e-3 at width 512. Invariance sums D terms and decorrelation D², hence λ ∝ 1/D.
_DECORRELATION_TIMES_WIDTH = 0.512
# Far below any real variance: on row-normalised features an untrained encoder gives about 1e-6.
VARIANCE_GUARD = 1e-12


class CCALoss(torch.nn.Module):
    """−tr C₁₂ + λ (‖I − C₁₁‖² + ‖I − C₂₂‖²), from Zhang et al., NeurIPS 2021.

    Each view's columns are centred and divided by their (N − 1) standard deviation, and
    C_ab = Z_aᵀ Z_b / N. This is the form in the authors' code; λ here is 2λ in the paper's formula.

    Args:
        decorrelation: λ. "auto" is 0.512 / D for width D.
        invariance: The weight of −tr C₁₂, which only an ablation changes.

    Examples:
        >>> loss, (view, unrelated) = cn.nn.CCALoss(), torch.randn(2, 100, 8)
        >>> bool(loss(view, view) < loss(view, unrelated))
        True
    """

    def __init__(self, decorrelation: float | str = "auto", *, invariance: float = 1.0) -> None:
        super().__init__()
        self.invariance = check_number("invariance", invariance)
        self.decorrelation = None if decorrelation == "auto" else check_number("decorrelation", decorrelation)

    def forward(self, first: Tensor, second: Tensor, weight: Tensor | None = None) -> Tensor:
        """The loss of two embeddings of the same nodes.

        Args:
            first: The N×D vectors of one view.
            second: Those of the other.
            weight: If the encoder ends in a linear map, you may pass that map's two inputs as the views, and
                its in×out weight here. The loss is the same, and takes about half the time on a large graph.
        """
        return self._of_views(first, second, weight)

    def _of_views(
        self, first: Tensor, second: Tensor, weight: Tensor | None, centred: bool = False
    ) -> Tensor:
        if first.dim() != 2 or first.shape != second.shape or len(first) < 2 or first.shape[1] == 0:
            raise InputError(
                f"The views have shapes {tuple(first.shape)} and {tuple(second.shape)}. "
                "Give two matrices of one shape, with at least 2 rows (nodes) and at least 1 column."
            )
        if weight is not None and (weight.dim() != 2 or len(weight) != first.shape[1]):
            raise InputError(
                f"weight has shape {tuple(weight.shape)}, but the views have {first.shape[1]:,} columns. "
                "Give an in×out matrix: for a torch.nn.Linear, that is layer.weight.T."
            )
        if first.dtype != second.dtype or first.dtype == torch.float16:  # Sums of squares overflow float16.
            wide = torch.promote_types(torch.promote_types(first.dtype, second.dtype), torch.float32)
            first, second = first.to(wide), second.to(wide)
        with torch.autocast(first.device.type, enabled=False):
            return self._of_moments(len(first), *pair_moments(first, second, weight, centred=centred))

    def _of_moments(self, n_nodes: int, first: Tensor, second: Tensor, distance: Tensor) -> Tensor:
        squares, scales, penalties = [], [], []
        for moment in (first, second):
            square = moment.diagonal().clamp_min(0)
            scale = _unit_scale(square, n_nodes)
            penalties.append(squares_from_identity(moment, scale))
            squares.append(square)
            scales.append(scale)
        agreement = ((squares[0] + squares[1] - distance) / 2 * scales[0] * scales[1]).sum()
        return self._strength(len(distance)) * (penalties[0] + penalties[1]) - self.invariance * agreement

    def _of_sample(self, first: Tensor, second: Tensor, n_rows: int, n_nodes: int, total: Total) -> Tensor:
        """An estimate of the loss of `n_nodes` nodes from `n_rows` of them, of which `total` adds up parts.

        A squared correlation is a sum over pairs of rows. In a batch, too many of those pair a row with
        itself, which would add about D² / n_rows. So each kind of pair gets its share in the whole graph.
        """
        views, penalties = [], []
        for view in (first, second):
            wide = view.to(accumulator_dtype(view.dtype))
            wide = wide - total(wide.sum(0)) / n_rows
            rows = wide * _unit_scale(total(wide.square().sum(0)), n_rows)
            correlation, squares = total(gram(rows)), rows.square()
            diagonal = correlation.diagonal()
            same = total(squares.sum(1).square().sum() - squares.square().sum())
            distinct = (correlation - diagonal.diag()).square().sum() - same
            off_diagonal = (same + distinct * (n_nodes - 1) / (n_rows - 1)) * (n_rows / n_nodes)
            penalties.append(off_diagonal + (1 - diagonal).square().sum())
            views.append(rows)
        agreement = total((views[0] * views[1]).sum())
        return self._strength(first.shape[1]) * (penalties[0] + penalties[1]) - self.invariance * agreement

    def _strength(self, width: int) -> float:
        return _DECORRELATION_TIMES_WIDTH / width if self.decorrelation is None else self.decorrelation


def _unit_scale(squares: Tensor, n_rows: int) -> Tensor:
    """Standardises centred columns with these sums of squares, and divides them by √n_rows."""
    return (n_rows * (squares / (n_rows - 1) + VARIANCE_GUARD)).rsqrt()
