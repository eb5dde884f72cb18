"""What GRACE, GCA and BGRL share: two views, each with its own rates."""

from dataclasses import dataclass
from typing import Any

from canonode.methods.training.trained import Setup, Trained
from canonode.methods.training.views import Augmentation
from canonode.parameters import check_number

RATES = ("first_edge_drop", "second_edge_drop", "first_feature_mask", "second_feature_mask")


@dataclass(kw_only=True, eq=False, repr=False)
class TwoViews(Trained):
    """Two layers, the first twice as wide as the vectors, trained on pairs of random views."""

    weight_decay: float = 1e-5
    first_edge_drop: float = 0.2
    second_edge_drop: float = 0.4
    first_feature_mask: float = 0.3
    second_feature_mask: float = 0.4

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in RATES:
            check_number(name, getattr(self, name), below=1)

    def _augmentations(self, setup: Setup) -> tuple[Augmentation, Augmentation]:
        return (
            Augmentation(self.first_edge_drop, self.first_feature_mask, setup.generator),
            Augmentation(self.second_edge_drop, self.second_feature_mask, setup.generator),
        )


def recipe_table(names: tuple[str, ...], **rows: tuple[Any, ...]) -> dict[str, dict[str, Any]]:
    """Recipes from rows that hold the named parameters and then the four rates."""
    return {
        dataset: dict(zip((*names, *RATES), row, strict=True), feature_scaling="row-sum")
        for dataset, row in rows.items()
    }
