"""What direction, sign and time add to the default method: on Bitcoin OTC, and on two directed graphs."""

from typing import Any

import numpy as np
import pandas as pd
from link_tasks import data_path
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import normalize
from tables import parser_for, percent, print_header, print_row

import canonode as cn
from canonode.evaluation import standard_probe

TASKS = ("static", "future", "citeseer_directed", "chameleon_filtered_directed")


def distrust_auc(task: str, keeps_details: bool, seed: int, share: float) -> float:
    """Five-fold ROC AUC of telling the users whose mean rating is negative, in the first share of time."""
    path = data_path("relational/bitcoin_otc/soc-sign-bitcoinotc.csv")
    ratings = pd.read_csv(path, names=["source", "target", "rating", "time"]).sort_values(
        "time", kind="stable"
    )
    ratings = ratings[: int(share * len(ratings))]
    options: dict[str, Any] = {
        "weight": False,
        **({"directed": True, "time": "time"} if keeps_details else {}),
    }
    if task == "static":
        known, judged = (
            ratings.drop(columns="rating"),
            ratings.groupby("target").filter(lambda got: len(got) > 2),
        )
    else:
        cut = int(0.6 * len(ratings))
        known, judged = ratings[:cut], ratings[cut:]
        options |= {"weight": "rating", "signed": True} if keeps_details else {}
    graph = cn.read_graph(known, **options)
    means = judged.groupby("target")["rating"].mean().reindex(graph.ids)
    vectors = cn.embed(graph, random_state=seed)
    rows, is_negative = normalize(vectors - vectors.mean(0))[means.notna()], means.dropna() < 0
    folds = StratifiedKFold(5, shuffle=True, random_state=seed)
    probe = LogisticRegression(C=3, max_iter=1000)
    return float(np.mean(cross_val_score(probe, rows, is_negative, cv=folds, scoring="roc_auc")))


def accuracy(name: str, directed: bool, seed: int, validation: bool) -> float:
    graph = cn.read_graph(data_path(f"graphs/{name}.npz"), directed=directed)
    score = standard_probe(cn.embed(graph, random_state=seed), graph, seed=seed)
    return score.validation if validation else score.test


def main() -> None:
    parser = parser_for(__doc__, TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument(
        "--validation",
        action="store_true",
        help="Score the validation nodes, or the first 60%% of the ratings.",
    )
    options = parser.parse_args()

    def score(task: str, keeps_details: bool, seed: int) -> float:
        if task in TASKS[:2]:
            return distrust_auc(task, keeps_details, seed, 0.6 if options.validation else 1.0)
        return accuracy(task, keeps_details, seed, options.validation)

    print_header("task", "undirected view", "with the options")
    for task in options.datasets:
        print_row(
            task,
            *(
                percent([score(task, keeps, seed) for seed in range(options.seeds)])
                for keeps in (False, True)
            ),
        )


if __name__ == "__main__":
    main()
