"""The settings that the authors of CCA-SSG published for each data set."""

from typing import Any, NamedTuple

from canonode.parameters import check_choice


class Recipe(NamedTuple):
    encoder: str
    n_layers: int
    epochs: int
    decorrelation: float
    feature_mask: float
    edge_drop: float
    feature_scaling: str
    probe_learning_rate: float
    probe_weight_decay: float

    def model_parameters(self) -> dict[str, Any]:
        own = {name: value for name, value in self._asdict().items() if not name.startswith("probe_")}
        return {"n_components": 512, "learning_rate": 1e-3, "weight_decay": 0.0, **own}


RECIPES = {
    "cora": Recipe("gcn", 2, 50, 1e-3, 0.1, 0.4, "row-sum", 1e-2, 1e-4),
    "citeseer": Recipe("gcn", 1, 20, 5e-4, 0.0, 0.4, "row-sum", 1e-2, 1e-2),
    "pubmed": Recipe("gcn", 2, 100, 1e-3, 0.3, 0.5, "row-sum", 1e-2, 1e-4),
    "computers": Recipe("gcn", 2, 50, 5e-4, 0.1, 0.3, "none", 1e-2, 1e-4),
    "photo": Recipe("gcn", 2, 50, 1e-3, 0.2, 0.3, "none", 1e-2, 1e-4),
    "cs": Recipe("mlp", 2, 50, 1e-3, 0.2, 0.0, "none", 5e-3, 1e-4),
    "physics": Recipe("gcn", 2, 100, 1e-3, 0.5, 0.5, "none", 5e-3, 1e-4),
}


def find_recipe(name: str) -> Recipe:
    return RECIPES[check_choice("recipe", name.lower() if isinstance(name, str) else name, RECIPES)]
