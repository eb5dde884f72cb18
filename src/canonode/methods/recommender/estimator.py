"""`Recommender`: suggested links from the graph alone."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.lookup import rows_asked, without_vectors
from canonode.answers.pairs import MOST_RESULTS, pair_table
from canonode.features.featurizer import Featurizer
from canonode.graph.record import Graph, graph_of
from canonode.links.given_pairs import links_to_find, rows_of_pairs
from canonode.links.holding_out import history_of
from canonode.links.one_relation import one_relation
from canonode.links.quality import ListQuality, measure_lists
from canonode.links.questions import read_test
from canonode.methods.base import Model, draw_seed, own_torch_modes
from canonode.methods.node_inputs import check_input_parameters
from canonode.methods.recommender.content import Content
from canonode.methods.recommender.context import described_nodes
from canonode.methods.recommender.evidence import Evidence
from canonode.methods.recommender.lessons import FEWEST_EDGES, learn
from canonode.methods.recommender.saving import choices_in, restored, state_of, weighed
from canonode.methods.recommender.scoring import Scorer
from canonode.parameters import check_integer
from canonode.reading.graph_reader import as_graph


class Recommender(Model):
    """Suggests links for one kind of node or two, with nothing to tune.

    It gathers candidates by short walks, by the directions of link-cca and by the node columns. A small
    network ranks them, which it fits on edges that it hides from itself. It follows the edges' direction
    and times if they have any, and never suggests a dislike.

    Args:
        relation: In a database or another graph with several kinds of edge, the kind to suggest. None takes
            the only one that is many-to-many.
        text_model: A sentence-transformers model for text columns, in place of TF-IDF.
        random_state: The seed. None draws a new one.

    Attributes:
        quality_: How well it found hidden edges that it did not learn from, beside two simple rules. None
            for a graph with too few edges to hide any.
        summary_: One line on what the fit used.
        notes_: Which relation was chosen, which node columns were left out, and whether a fixed rule ranks.

    Examples:
        >>> train, test = cn.hold_out(graph)
        >>> fitted = cn.Recommender(random_state=0).fit(train)
        >>> scores = fitted.evaluate(test).scores
        >>> scores["recommender"].recall > scores["popularity"].recall
        True
        >>> fitted.save("recommender.canonode")
    """

    _method = "recommender"
    # Words in the names of the signals to leave out, which only the ablation benchmark sets.
    _without: ClassVar[tuple[str, ...]] = ()

    def __init__(
        self, *, relation: str | None = None, text_model: str | None = None, random_state: int | None = None
    ) -> None:
        self.relation = relation
        self.text_model = text_model
        self.random_state = random_state

    def fit(self, graph: Graph, y: None = None) -> Self:
        """Learn from the edges, their weights and the node columns, and return this estimator.

        Args:
            graph: The graph to learn from. Its labels are not read.
            y: Is there for scikit-learn, and is ignored.
        """
        self._check_parameters()
        whole, seed = as_graph(graph), draw_seed(self.random_state)
        part, text_model = one_relation(whole, self.relation), self.text_model and str(self.text_model)
        featurizer, features = Featurizer.fit(described_nodes(whole, part), "auto", text_model)
        nodes = replace(part.graph, features=None, labels=None, classes=None, split=None)
        graph = graph_of(nodes, weighed(nodes.adjacency))
        choices, history = choices_in(graph), history_of(graph, seed)
        generator = torch.Generator().manual_seed(seed)
        with own_torch_modes():
            content = None if features is None else Content.of(features, generator)
            ranker, quality, spectrum = learn(choices, content, history, seed, self._without)
            scorer = Scorer(Evidence.gather(choices, content, generator, spectrum), ranker)
        self._graph, self._scorer, self.quality_ = graph, scorer, quality
        self.notes_ = (*part.notes, *featurizer.notes)
        if ranker is None:
            reason = (
                f"The graph is too small to learn from, which takes about {FEWEST_EDGES} edges."
                if choices.n_links < FEWEST_EDGES
                else "There is nothing to learn from, since hiding an edge left one of its ends with none."
            )
            self.notes_ += (
                f"{reason} A fixed rule ranks by shared neighbours, similar columns and popularity.",
            )
        self._fitted_parameters = self.get_params(deep=False)
        used = "no features, so only the edges are used" if content is None else featurizer.summary
        self.summary_ = f"{used}; ranked by {'a model of the hidden edges' if ranker else 'a fixed rule'}"
        return self

    def recommend(
        self, k: int = 10, node: Any = None, side: str | None = None, *, nodes: Any = None, show: Shown = ()
    ) -> pa.Table:
        """Links that do not exist yet, as a table of `id`, `rank`, `suggestion` and `score`.

        Args:
            k: The number of suggestions for each node.
            node: An id or several. None asks about every node.
            side: In a bipartite graph, the side of the nodes asked about. None is both.
            nodes: A node table or several, with the columns to show. None takes those of the fitted graph.
            show: A column or several to put beside each id.

        Examples:
            >>> offers = recommender.recommend(k=3, node="P1001")
            >>> offers.num_rows, offers.column_names
            (3, ['id', 'rank', 'suggestion', 'score'])
        """
        self._require_fit()
        k, named = check_integer("k", k, 1, MOST_RESULTS), without_vectors(self._graph)
        columns = Descriptions.of(named, self._graph, nodes, show)
        asked = rows_asked(named, node, side, columns.shown)
        with own_torch_modes():
            found, scores = self._scorer.suggest(asked, min(k, self._graph.n_nodes))
        return pair_table(columns, asked, "suggestion", found, False, score=scores)

    def score_pairs(self, sources: Any, targets: Any) -> NDArray[np.float32]:
        """The score that `Recommender.recommend` gives each pair.

        With one kind of node, the order of a pair's ends matters only if the graph is directed. Scores run
        from 0 to 1, and mean little for a link or a dislike that exists.

        Args:
            sources: A sequence of ids. In a bipartite graph they are on the first side, such as users.
            targets: As many ids, for the other ends.

        Examples:
            >>> recommender.score_pairs(["P1001", "P1001"], ["P1002", "P1003"]).shape
            (2,)
        """
        self._require_fit()
        rows = rows_of_pairs(self._graph, sources, targets)
        with own_torch_modes():
            return self._scorer.score(*rows)

    def evaluate(self, test: Any, k: int = 10, side: str | None = None) -> ListQuality:
        """Recall and NDCG of k suggestions, on links that the fit has not seen.

        Args:
            test: A `Graph` of those links, or an edge table or a store as `read_graph` takes it.
            k: The number of suggestions for each node.
            side: In a bipartite graph, the side that gets the suggestions. None is the first.
        """
        self._require_fit()
        k = check_integer("k", k, 1, MOST_RESULTS)
        unseen = test if isinstance(test, Graph) else read_test(test, self._graph, {})
        truth, notes = links_to_find(self._graph, unseen, side)
        with own_torch_modes():
            quality = measure_lists(
                self._scorer.evidence.choices, truth, k, lambda rows, k: self._scorer.suggest(rows, k)[0]
            )
        return replace(quality, notes=notes)

    def _check_parameters(self) -> None:
        check_input_parameters("auto", self.text_model)

    def _state(self) -> dict[str, Any]:
        quality = self.quality_ and self.quality_.to_dict()
        return {**state_of(self._graph, self._scorer), "quality": quality, "notes": self.notes_}

    def _restore(self, state: dict[str, Any]) -> None:
        with own_torch_modes():
            self._graph, self._scorer = restored(state)
        self.quality_ = state["quality"] and ListQuality.from_dict(state["quality"])
        self.notes_ = tuple(state["notes"])
