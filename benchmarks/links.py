"""The verdict of `check` on a method: AUC and recall@10 by plain cosine, beside each baseline."""

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from tables import parser_for, print_header, print_row

from canonode import Graph, read_graph
from canonode.datasets.shop import generate_tables
from canonode.evaluation import Verdict, check, load_dataset

GRAPHS = ["cora", "citeseer", "photo", "cs", "wiki", "blogcatalog", "actor", "chameleon_filtered", "facebook"]
SCORERS = ["vectors", "features", "untrained encoder", "common neighbours"]


def demo_graph() -> Graph:
    tables = generate_tables()
    with tempfile.TemporaryDirectory() as folder:
        edges, nodes = Path(folder, "edges.csv"), Path(folder, "nodes.csv")
        edges.write_text(tables.bought_together, "utf-8")
        nodes.write_text(tables.products, "utf-8")
        return read_graph(edges, nodes, label="department")


def figures_of(verdict: Verdict) -> list[tuple[float, float]]:
    """AUC and recall@10 for each scorer. A graph may have no features."""
    return [
        (verdict.scores[name].auc, verdict.recalls[name]) if name in verdict.scores else (np.nan, np.nan)
        for name in SCORERS
    ]


def print_figures(title: str, figures: np.ndarray, grade: str = "") -> None:
    print_row(title, *("" if np.isnan(value) else f"{100 * value:.1f}" for value in figures.T.ravel()), grade)


def measure(title: str, graph: Graph, method: str, n_seeds: int) -> np.ndarray:
    """Print the means over the seeds, and every grade that they gave."""
    # The label's probe would take time, and has no column here.
    verdicts = [check(replace(graph, labels=None), method, random_state=seed) for seed in range(n_seeds)]
    figures = np.mean([figures_of(verdict) for verdict in verdicts], 0)
    grades = Counter(verdict.grade for verdict in verdicts).most_common()
    print_figures(title, figures, ", ".join(grade + f" ({n})" * (n < n_seeds) for grade, n in grades))
    return figures


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    baselines = SCORERS[1:]
    print_header(
        "", f"**AUC:** {options.method}", *baselines, f"**recall@10:** {options.method}", *baselines, "grade"
    )
    rows = [measure(name, load_dataset(name), options.method, options.seeds) for name in options.datasets]
    print_figures("**mean**", np.mean(rows, 0))
    measure("the demo", demo_graph(), options.method, options.seeds)


if __name__ == "__main__":
    main()
