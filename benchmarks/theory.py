"""The theory's quantities while CCA-SSG trains: with its whole loss, and with each term alone."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from tables import print_header, print_row

from canonode import CCASSG, Graph
from canonode.evaluation import Measurements, load_dataset, measure_model, record_training, standard_probe

History = dict[int, Measurements]

LOSSES = {"whole loss": {}, "invariance only": {"decorrelation": 0}, "decorrelation only": {"invariance": 0}}
STYLES = ("o-", "s--", "^:")
MEASURES = {
    "entropy_given_input": "H(Z given X)",
    "entropy": "H(Z)",
    "input_information": "I(Z; X)",
    "self_supervised_bottleneck": "I(X; Z) − 0.5 I(S; Z)",
    "label_information": "I(Z; T)",
    "entropy_given_label": "H(Z given T)",
    "supervised_bottleneck": "I(T; Z) − 0.5 I(X; Z)",
    "effective_rank": "effective rank",
    "info_nce": "InfoNCE",
    "mine": "MINE",
    "info_max": "InfoMax",
}


def checks(model: CCASSG, graph: Graph, seed: int) -> dict[str, float]:
    """What tells a real change in the estimates from an artefact."""
    shuffled = replace(graph, labels=np.random.default_rng(seed).permutation(graph.labels))
    by_chance = measure_model(model, shuffled, seed=seed)
    coarse = measure_model(model, graph, noise_floor=0.01, seed=seed)
    return {
        "I(Z; T), shuffled labels": by_chance.label_information,
        "H(Z given X), floor 0.01": coarse.entropy_given_input,
        "H(Z), floor 0.01": coarse.entropy,
        "validation accuracy, %": 100 * standard_probe(model.transform(graph), graph, seed=seed).validation,
    }


def series(runs: list[History], name: str) -> np.ndarray:
    """Seeds by epochs."""
    return np.array([[getattr(found, name) for found in run.values()] for run in runs])


def cell(values: np.ndarray | list[float]) -> str:
    digits = 1 if abs(np.mean(values)) >= 20 else 2
    return f"{np.mean(values):.{digits}f} ± {np.std(values):.{digits}f}".replace("-", "−")


def plot(histories: dict[str, list[History]], path: Path) -> None:
    figure = Figure(figsize=(11, 6.6), layout="constrained")
    *panels, key = figure.subplots(3, 4).flat
    for panel, (name, title) in zip(panels, MEASURES.items(), strict=True):
        for (loss, runs), style in zip(histories.items(), STYLES, strict=True):
            panel.plot(list(runs[0]), series(runs, name).mean(0), style, markersize=3, label=loss)
        panel.set(title=title.replace("given", "|"), xlabel="epoch")
        panel.spines[["top", "right"]].set_visible(False)
    key.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False, fontsize=12)
    key.axis("off")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="cora")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--every", type=int, default=5)
    parser.add_argument(
        "--picture", type=Path, default=Path(__file__).parents[1] / "docs/pictures/theory.png"
    )
    options = parser.parse_args()
    graph = load_dataset(options.dataset)
    histories = {loss: [] for loss in LOSSES}
    checked = {column: [] for column in ("untrained", *LOSSES)}
    for seed in range(options.seeds):
        untrained = CCASSG.from_recipe(options.dataset, epochs=0, random_state=seed).fit(graph)
        checked["untrained"].append(checks(untrained, graph, seed))
        for loss, change in LOSSES.items():
            model = CCASSG.from_recipe(options.dataset, random_state=seed, **change)
            histories[loss].append(record_training(model, graph, every=options.every, seed=seed))
            checked[loss].append(checks(model, graph, seed))
    print_header("measure", *checked)
    for name, title in MEASURES.items():
        curves = [series(runs, name) for runs in histories.values()]
        print_row(title, cell(curves[0][:, 0]), *(cell(curve[:, -1]) for curve in curves))
    for title in checked["untrained"][0]:
        print_row(title, *(cell([run[title] for run in runs]) for runs in checked.values()))
    for loss, runs in histories.items():
        print(f"\n{loss}, mean by epoch: ", end="")
        print_header("measure", *map(str, runs[0]))
        for name, title in MEASURES.items():
            print_row(title, *(f"{value:.2f}" for value in series(runs, name).mean(0)))
    plot(histories, options.picture)


if __name__ == "__main__":
    main()
