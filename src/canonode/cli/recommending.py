"""`recommend`: suggested links from the graph alone, and how good they are."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import canonode as cn
from canonode.cli.answering import (
    AnswerOutput,
    Count,
    For,
    ForRelation,
    Show,
    Side,
    check_answer_output,
    deliver,
)
from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import Edges, GraphOptions
from canonode.cli.lines import remark, remark_on_reading, result, result_json, results_table
from canonode.cli.model_options import TextModel
from canonode.cli.process import importing
from canonode.cli.progress import stage
from canonode.errors import InputError
from canonode.files.atomic import check_output, real_path
from canonode.parameters import check_integer, check_number
from canonode.wording import counted

app = typer.Typer()

_TEST = "Testing"


@dataclass(frozen=True)
class GraphUnlessSaved(GraphOptions):
    """Beside a saved model, the options still serve for the test file and the columns to show."""

    edges: Edges = ""


@app.command(epilog="Example: canonode recommend ratings.csv --bipartite --side user -o offers.csv")
@takes_groups
def recommend(
    files: GraphUnlessSaved,
    k: Count = 10,
    node: For = None,
    side: Side = None,
    for_relation: ForRelation = None,
    output: AnswerOutput = None,
    show: Show = None,
    save_model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Keep the fitted recommender, for --model.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="Ask a saved recommender, in place of EDGES.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed; 0 if not given.")] = None,
    text_model: TextModel = None,
    test: Annotated[
        str | None, flag("--test", "FILE", "Measure recall and NDCG on the links in this edge table.", _TEST)
    ] = None,
    hold_out: Annotated[
        float | None,
        flag(
            "--hold-out", "SHARE", "Measure them on this share of the edges; with --time, the latest.", _TEST
        ),
    ] = None,
    as_json: Annotated[bool, flag("--json", "", "Print only the figures, as JSON.", _TEST)] = False,
) -> None:
    """Learn from a graph which links to suggest, and say how good they are."""
    fitting = {"hold_out": hold_out, "save_model": save_model, "seed": seed, "text_model": text_model}
    _check_source(files, model, test, fitting | {"for_relation": for_relation})
    _check_values(k, seed, test, hold_out)
    if as_json and node is not None and output is None:
        raise InputError("--json prints only the figures. Pass -o FILE for the suggestions, or drop one.")
    _check_outputs(output, save_model, files, [path for path in (model, test) if path is not None])
    with stage("Starting"):
        with importing():
            from canonode.links.one_relation import one_relation
            from canonode.links.questions import check_questions, read_test
            from canonode.methods.introspection import fitted_graph

        recommender = cn.Recommender(text_model=text_model, random_state=seed or 0)
        if model is not None:
            recommender = _load(model)
    graph = files.read_aloud() if model is None else fitted_graph(recommender)
    part = one_relation(graph, for_relation)
    remark_on_reading((), part.notes)
    recommender.relation, train, unseen = part.name, graph, None
    if hold_out is not None:
        train, unseen = cn.hold_out(graph, hold_out, seed or 0, relation=part.name)
    if test is not None:
        with stage("Reading"):
            unseen = read_test(test, part.graph, files.arguments())
        remark_on_reading(unseen.sources, unseen.notes)
    nodes = files.tables_to_show(graph, show)
    question: dict[str, Any] = {"node": node, "side": side, "nodes": nodes, "show": show}
    check_questions(one_relation(train, part.name).graph, unseen, **question)

    if model is None:
        with stage("Fitting"):
            recommender.fit(train)
    _remark_on_fit(recommender)
    hidden, notes, tested = recommender.quality_, recommender.notes_, None
    if unseen is not None:
        with stage("Testing"):
            tested = recommender.evaluate(unseen, k, side)
        remark_on_reading((), tested.notes)

    suggests = output is not None or node is not None or not (as_json or tested)
    if hold_out is not None and (suggests or save_model is not None):
        remark("Fitting again on the whole graph, so that no held-out link is suggested.")
        with stage("Fitting"):
            recommender.fit(graph)
        _remark_on_fit(recommender)
    if save_model is not None:
        recommender.save(save_model)
        remark(f"Saved the recommender to {save_model}")
    if suggests:
        with stage("Suggesting"):
            table = recommender.recommend(k, **question)
        deliver(table, output, in_full=node is not None, announce=remark if as_json else result)
    if as_json:
        _print_figures(tested, hidden, notes)
    elif tested is not None:
        if suggests:
            result()
        _print_test(tested, "test link" if hold_out is None else "held-out link")


def quality_line(quality: "cn.ListQuality | None") -> str:
    """What a fit found of the edges that it hid from itself."""
    if quality is None:
        return "The graph is too small to hide edges from, so there is no measure of the suggestions."
    recalls = ", ".join(f"{name} {score.recall:.1%}" for name, score in quality.scores.items())
    return (
        f"Recall@{quality.k} on {counted(quality.n_links, 'hidden link')} of "
        f"{counted(quality.n_nodes, 'node')}: {recalls}."
    )


def _check_source(files: GraphOptions, model: str | None, test: str | None, fitting: dict[str, Any]) -> None:
    if bool(files.edges) == (model is not None):
        raise InputError(
            "Give either EDGES to learn from, or --model FILE to ask a saved recommender. "
            "See: canonode recommend --help"
        )
    if model is None:
        return
    from canonode.links.questions import EDGE_OPTIONS

    of_use = (
        "nodes",
        "no_comments",
        *(() if test is None else (*EDGE_OPTIONS, "bipartite", "directed", "signed", "time", "relation")),
    )
    given = [name for name, value in fitting.items() if value is not None]
    for name in given + [name for name, value in asdict(files).items() if value and name not in of_use]:
        spelled = "--role" if name == "roles" else f"--{name.replace('_', '-')}"
        raise InputError(f"{model} is fitted already. Drop {spelled}, or give EDGES in place of --model.")


def _check_values(k: int, seed: int | None, test: str | None, hold_out: float | None) -> None:
    from canonode.answers.pairs import MOST_RESULTS

    check_integer("-k", k, 1, MOST_RESULTS)
    check_integer("--seed", seed or 0, 0, 2**32 - 1)
    if hold_out is not None:
        if test is not None:
            raise InputError("--test and --hold-out both choose the links to test on. Give one of them.")
        check_number("--hold-out", hold_out, positive=True, below=1)


def _check_outputs(output: str | None, save_model: str | None, files: GraphOptions, more: list[str]) -> None:
    from canonode.store.stored_graph import is_store, own_files

    stored = own_files(files.edges) if files.edges and is_store(files.edges) else ()
    inputs = [*filter(None, files.files), *map(str, stored), *more]
    check_answer_output(output, inputs)
    if save_model is not None:
        check_output(save_model, inputs)
        if output is not None and real_path(output) == real_path(save_model):
            raise InputError(f"-o and --save-model both name {output}. Give each its own file.")


def _load(path: str) -> "cn.Recommender":
    if not isinstance(loaded := cn.load(path), cn.Recommender):
        raise InputError(
            f"{path} is a model that gives vectors, not a recommender. Use it with canonode transform, or "
            "make a recommender with: canonode recommend EDGES --save-model FILE"
        )
    return loaded


def _remark_on_fit(recommender: "cn.Recommender") -> None:
    remark(f"Features: {recommender.summary_}")
    remark_on_reading((), recommender.notes_)
    remark(quality_line(recommender.quality_))


def _print_test(quality: "cn.ListQuality", noun: str) -> None:
    result(f"On {counted(quality.n_links, noun)} of {counted(quality.n_nodes, 'node')}:")
    scores = [(name, *(f"{value:.2%}" for value in score)) for name, score in quality.scores.items()]
    results_table([("", f"recall@{quality.k}", f"NDCG@{quality.k}"), *scores])


def _print_figures(
    tested: "cn.ListQuality | None", hidden: "cn.ListQuality | None", notes: tuple[str, ...]
) -> None:
    from canonode.links.quality import FORMAT_VERSION

    figures = {"test": tested and tested.to_dict(), "hidden_edges": hidden and hidden.to_dict()}
    result_json({"format_version": FORMAT_VERSION, **figures, "notes": notes})
