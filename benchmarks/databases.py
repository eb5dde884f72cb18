"""Macro F1 of the default method on three public databases, each read from its bare folder."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from link_tasks import data_path
from sklearn.metrics import f1_score
from sklearn.preprocessing import normalize
from tables import parser_for, percent, print_header, print_row

import canonode as cn
from canonode.evaluation import load_dataset
from canonode.evaluation.probes import standard_classifier

LABELLED = {"acm": "paper", "dblp": "author", "aminer": "paper"}


def macro_f1(vectors: np.ndarray, graph: cn.Graph, name: str, part: str) -> float:
    """The standard probe on the labelled table's vectors, with the published split of 20 labels a class."""
    own = graph.sides == LABELLED[name]
    labels = pd.read_csv(data_path(f"relational/{name}_labels.csv"), index_col="id").loc[graph.ids[own]]
    rows = normalize(vectors[own] - vectors[own].mean(0))
    sets = {
        key: (rows[labels["split"] == key], labels["label"][labels["split"] == key].to_numpy())
        for key in ("train", "val", part)
    }
    probe = standard_classifier(sets["train"], sets["val"])
    return f1_score(sets[part][1], probe.predict(sets[part][0]), average="macro")


def timed(graph: cn.Graph, seed: int) -> tuple[np.ndarray, float]:
    start = time.perf_counter()
    return cn.embed(graph, random_state=seed), time.perf_counter() - start


def main() -> None:
    parser = parser_for(__doc__, LABELLED)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--validation", action="store_true", help="Score the validation nodes.")
    options = parser.parse_args()
    photo, part = replace(load_dataset("photo"), labels=None), "val" if options.validation else "test"
    print_header("database", "macro F1", "time over Photo's")
    for name in options.datasets:
        graph, scores, ratios = cn.read_database(data_path(f"relational/{name}")), [], []
        for seed in range(options.seeds):
            vectors, seconds = timed(graph, seed)
            ratios.append(seconds / timed(photo, seed)[1])
            scores.append(macro_f1(vectors, graph, name, part))
        print_row(name, percent(scores), f"{np.median(ratios):.1f}")


if __name__ == "__main__":
    main()
