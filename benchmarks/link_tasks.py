"""The graphs and unseen links that suggestions are measured on. CANONODE_DATA names the data's folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

import canonode as cn
from canonode.evaluation import load_dataset
from canonode.links.given_pairs import links_to_find
from canonode.links.quality import hits_in

TWO_KINDS = ["gowalla", "lastfm", "amazon_electronics", "movielens", "movielens+films"]
ONE_KIND = [
    "cora",
    "citeseer",
    "photo",
    "cs",
    "wiki",
    "blogcatalog",
    "actor",
    "chameleon_filtered",
    "facebook",
]


class Task(NamedTuple):
    """The graph's ids are its row numbers. `truth` has the unseen links of each node that is asked about."""

    graph: cn.Graph
    truth: sparse.csr_array
    k: int
    side: str | None

    @property
    def asked(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.truth.indptr))

    def recall(self, lists: np.ndarray) -> float:
        """In %, for a list for each asked node. With one kind of node, at most k of its links count."""
        truth = self.truth[self.asked]
        counts = np.diff(truth.indptr).clip(max=None if self.side else self.k)
        return 100 * np.mean(hits_in(lists, truth).sum(1) / counts)

    def lists_in(self, table) -> np.ndarray:
        lists = np.full((self.graph.n_nodes, self.k), -1)
        lists[table["id"].to_numpy(), table["rank"].to_numpy() - 1] = table["suggestion"].to_numpy()
        return lists[self.asked]


def data_path(name: str) -> Path:
    return Path(os.environ["CANONODE_DATA"]) / name


def load_task(name: str, validation: bool = False) -> Task:
    """With `validation`, the unseen links are cut from the training part, and the test's are not read."""
    if name in ONE_KIND:
        graph, test = cn.hold_out(load_dataset(name), 0.1, random_state=0)
        graph, test = cn.hold_out(graph, 0.1, random_state=1) if validation else (graph, test)
    elif name.startswith("movielens"):
        ratings = pd.read_csv(data_path("relational/movielens/ratings.csv"))
        train, later = _by_time(_by_time(ratings)[0] if validation else ratings)
        films = data_path("relational/movielens/movies.csv") if name.endswith("+films") else None
        graph = cn.read_graph(train.drop(columns="timestamp"), nodes=films, weight="rating", bipartite=True)
        test = later.loc[later["rating"] >= 4, ["userId", "movieId"]]
    else:
        graph = cn.read_graph(data_path(f"links/{name}/train.parquet"), bipartite=True)
        graph, test = (
            cn.hold_out(graph, 0.1) if validation else (graph, data_path(f"links/{name}/test.parquet"))
        )
    unseen = test if isinstance(test, cn.Graph) else cn.read_graph(test, bipartite=True)
    truth = links_to_find(graph, unseen, None)[0]
    side = None if graph.sides is None else graph.sides[0]
    return Task(replace(graph, ids=np.arange(graph.n_nodes)), truth, 20 if side else 10, side)


def _by_time(ratings: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each user's first 80%, and the rest."""
    ordered = ratings.sort_values(["userId", "timestamp"], kind="stable")
    users = ordered.groupby("userId")["userId"]
    is_early = users.cumcount() < (0.8 * users.transform("size")).astype(int)
    return ordered[is_early], ordered[~is_early]
