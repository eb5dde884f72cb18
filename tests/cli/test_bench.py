import csv
import json
import re
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest

import canonode as cn
from canonode.bench import ablation, readiness
from canonode.datasets.named import DownloadError
from canonode.evaluation import load_dataset, paper_probe, standard_probe

OWN = """
import os, time
import numpy as np

def degrees(graph, seed, width=2):
    assert graph.labels is None
    print("chatter")
    return np.random.default_rng(seed).normal(size=(graph.n_nodes, width))

def flat(graph, seed):
    import warnings, canonode, scipy.sparse
    warnings.warn("It is flat. Mend it.", canonode.CanonodeWarning)
    return scipy.sparse.eye_array(graph.n_nodes)

def hungry(graph, seed):
    np.ones(300_000_000, np.uint8).sum()
    return degrees(graph, seed)

def broken(graph, seed):
    raise ZeroDivisionError("oops")

def dying(graph, seed):
    os._exit(9)

def stuck(graph, seed):
    if seed and not os.path.exists("go"):
        open("waiting", "w").write(str(os.getpid()))
        time.sleep(100)
    return degrees(graph, seed)
"""


@pytest.fixture
def bench(run, tables):
    """Runs bench on the small tables, and gives its rows by method and the lines that say what ran."""
    Path("own.py").write_text(OWN)

    def bench(options, graph=tables, code=0):
        outcome = run("bench", *graph, "--format", "csv", "--seeds", "1", *options.split(), code=code)
        rows = {row["method"]: row for row in csv.DictReader(outcome.out.splitlines())}
        return rows, [line for line in outcome.err.splitlines() if line.startswith("Running")]

    return bench


def stored():
    return [json.loads(path.read_text()) for path in sorted(Path("canonode-bench").glob("*.json"))]


def test_the_table_holds_what_the_library_gives_by_hand(bench):
    rows, ran = bench("--methods auto dgi:n_components=8,label-propagation --set epochs=4 --seeds 2")
    assert list(rows) == ["auto", "dgi (epochs=4, n_components=8)", "label-propagation"]
    assert len(ran) == len(stored()) == 6
    graph = cn.read_graph("edges.csv", nodes="nodes.csv", label="group")
    row = rows["dgi (epochs=4, n_components=8)"]
    scores = [
        100
        * standard_probe(cn.embed(graph, "dgi", epochs=4, n_components=8, random_state=s), graph, seed=s).test
        for s in (0, 1)
    ]
    assert (row["accuracy"], row["deviation"]) == (f"{np.mean(scores):.2f}", f"{np.std(scores):.2f}")
    assert (row["probe"], row["published"], row["note"]) == ("standard", "", "shortened from 300 epochs")
    assert rows["label-propagation"]["probe"] == "supervised"
    record = next(record["run"] for record in stored() if record["request"]["method"] == "dgi")
    assert (record["settings"]["patience"], record["epochs"]) == (20, 4)
    assert record["environment"]["canonode"] == cn.__version__


def test_python_gets_the_rows_of_the_command_and_prints_nothing(bench, capsys):
    heard, epochs = [], []
    rows = cn.run_bench(
        Path("edges.csv"),
        nodes="nodes.csv",
        label="group",
        methods=["raw", "dgi:n_components=8"],
        settings={"epochs": 2},
        seeds=1,
        on_epoch=lambda epoch, *_: epochs.append(epoch),
        on_progress=lambda *news: heard.append(news),
    )
    assert capsys.readouterr() == ("", "")
    assert epochs == [1, 2]
    assert ("remark", "Running raw on edges.csv, seed 0") in heard
    assert [text[:2] for kind, text in heard if kind == "result"] == ["| "] * 4
    shown, ran = bench("--methods raw dgi:n_components=8 --set epochs=2")
    assert (list(shown.values()), ran) == (rows, [])


def test_python_may_give_a_graph_and_hears_of_failures_and_mistakes(bench):
    graph = cn.read_graph("edges.csv", nodes="nodes.csv", label="group")
    with pytest.raises(cn.CanonodeError, match=r"1 of 2 cells failed.*oops"):
        cn.run_bench(graph, methods=["own.py:broken", "raw"], seeds=1)
    (row,) = cn.run_bench(graph, methods=["raw"], seeds=1, no_run=True)
    assert (row["data set"], row["seeds"]) == ("graph", "1")
    with pytest.raises(cn.InputError, match="a list of names"):
        cn.run_bench(graph, methods="raw")
    with pytest.raises(cn.InputError, match="label= is given without a graph"):
        cn.run_bench(label="group")


def test_it_runs_only_what_is_missing_or_has_changed(bench):
    first, _ = bench("--methods own.py:degrees raw")
    assert bench("--methods own.py:degrees raw") == (first, [])
    assert bench("--methods raw --seeds 2")[1] == ["Running raw on edges.csv, seed 1"]
    Path("own.py").write_text(OWN + "# edited")
    assert bench("--methods own.py:degrees raw")[1] == ["Running own.py:degrees on edges.csv, seed 0"]
    Path("nodes.csv").write_text(Path("nodes.csv").read_text().replace("apple", "plum"))
    rows, ran = bench("--methods raw --no-run")
    assert (rows["raw"]["accuracy"], rows["raw"]["note"], ran) == ("", "not run", [])


def test_a_run_with_outdated_settings_is_marked_until_it_is_run_again(bench):
    bench("--methods raw")
    (path,) = Path("canonode-bench").iterdir()
    path.write_text(path.read_text().replace('"n_components": "auto"', '"n_components": 7'))
    assert "n_components=7, which has changed" in bench("--methods raw")[0]["raw"]["note"]
    rows, ran = bench("--methods raw --rerun")
    assert (rows["raw"]["note"], rows["raw"]["deviation"], len(ran)) == ("", "", 1)


def test_a_warning_stays_with_its_run(bench):
    for _ in range(2):
        assert bench("--methods own.py:flat")[0]["own.py:flat"]["note"] == "It is flat"


def test_methods_that_need_features_are_no_failure_without_them(bench):
    rows, _ = bench("--ignore size --ignore about --methods mlp raw auto")
    assert [row["note"] for row in rows.values()] == ["not run: it needs node features"] * 2 + [""]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_bench_resumes_and_leaves_no_worker(bench, start, tables, number):
    process = start("bench", *tables, "--methods", "own.py:stuck", "--seeds", "2")
    deadline = time.monotonic() + 120
    while not Path("waiting").exists() and process.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
    process.send_signal(number)
    # The pipes close only once the worker has gone too.
    process.communicate(timeout=60)
    assert process.returncode == (130 if number == signal.SIGINT else -number)
    Path("go").touch()
    rows, ran = bench("--methods own.py:stuck --seeds 2")
    assert (rows["own.py:stuck"]["seeds"], ran) == ("2", ["Running own.py:stuck on edges.csv, seed 1"])


def test_each_run_has_its_own_peak_memory(bench):
    rows, _ = bench("--methods own.py:hungry own.py:degrees:width=3")
    assert (
        270 < int(rows["own.py:hungry"]["peak MB"]) - int(rows["own.py:degrees (width=3)"]["peak MB"]) < 330
    )


def test_a_failing_method_spares_the_others_and_is_tried_again(bench):
    options = "--methods own.py:broken own.py:dying own.py:absent raw"
    rows, _ = bench(options, code=2)
    assert "ZeroDivisionError('oops')" in rows["own.py:broken"]["note"]
    assert "code 9" in rows["own.py:dying"]["note"]
    assert "no function 'absent'" in rows["own.py:absent"]["note"]
    assert float(rows["raw"]["accuracy"]) > 0
    assert len(bench(options, code=2)[1]) == 3


def test_a_time_limit_gives_an_estimate_and_never_a_score(bench):
    options = "--methods gae:epochs=10000000 --seeds 3 --time-limit"
    rows, ran = bench(f"{options} 60")
    (row,) = rows.values()
    assert (row["accuracy"], row["seeds"], len(ran)) == ("", "0", 1)
    assert row["note"].startswith("not run: about ")
    assert bench(f"{options} 60") == (rows, [])
    assert len(bench(f"{options} 90")[1]) == 1
    rows, _ = bench("--methods own.py:stuck --seeds 2 --time-limit 2")
    assert rows["own.py:stuck"]["note"].startswith("later seeds not run: over 2 s")


@pytest.mark.usefixtures("named_data")
def test_a_named_data_set_gets_its_recipe_probe_and_published_figure(bench):
    options = "--datasets Citeseer --methods cca-ssg:n_components=16"
    (row,) = bench(options, graph=[])[0].values()
    graph = load_dataset("citeseer")
    vectors = cn.embed(graph, recipe="citeseer", n_components=16, random_state=0)
    assert float(row["accuracy"]) == pytest.approx(100 * paper_probe(vectors, graph, recipe="citeseer").test)
    assert (row["published"], row["probe"], row["settings"]) == ("73.1", "CCA-SSG's", "recipe")
    rows, ran = bench(f"{options} --probe standard", graph=[])
    assert float(rows[row["method"]]["accuracy"]) == pytest.approx(100 * standard_probe(vectors, graph).test)
    assert ran == []
    assert bench(f"{options} --defaults --no-run", graph=[])[0][row["method"]]["settings"] == "defaults"


def test_a_data_set_that_cannot_be_downloaded_is_marked(bench, monkeypatch):
    def unavailable(name):
        raise DownloadError(f"Could not download {name}.")

    monkeypatch.setattr(readiness, "load_dataset", unavailable)
    row = bench("--methods raw --datasets pubmed")[0]["raw"]
    assert (row["data set"], row["published"], row["note"]) == (
        "pubmed",
        "69.1",
        "not run: Could not download pubmed.",
    )


def test_the_comparison_holds_the_papers_rows_and_growing_memory(bench):
    rows, _ = bench("--study comparison --methods grace cca-ssg --sizes 200 3000", graph=[])
    assert list(rows["grace"].values())[1:7] == ["node with node", "no", "yes", "no", "yes", "O(N²)"]
    assert list(rows["cca-ssg"].values())[1:7] == ["feature with feature", "no", "no", "no", "no", "O(D²)"]
    growth = {name: int(row["MB at N = 3,000"]) - int(row["MB at N = 200"]) for name, row in rows.items()}
    assert growth["grace"] > 2 * growth["cca-ssg"] > 0


def test_the_ablation_changes_one_thing_at_a_time_and_is_drawn(bench, monkeypatch):
    monkeypatch.setattr(ablation, "_CURVES", {"n_components": ("width D", (4, 8))})
    rows, _ = bench("--study ablation --set epochs=3 --plot picture.svg")
    assert {"cca-ssg (epochs=3, invariance=0.0)", "cca-ssg (epochs=3, n_components=4)"} < rows.keys()
    assert sorted(record["run"]["settings"]["n_components"] for record in stored()) == [
        4,
        8,
        512,
        512,
        512,
        512,
    ]
    assert "no decorrelation" in Path("picture.svg").read_text()


def test_a_change_to_the_value_that_a_run_had_anyway_is_not_run_again(bench):
    bench("--methods cca-ssg --set epochs=1")
    assert bench("--methods cca-ssg --set epochs=1 --set edge_drop=0.4")[1] == []
    assert bench("--methods cca-ssg --set epochs=1 --set edge_drop=0.5")[1] != []


def test_runs_of_the_first_format_are_still_found(bench):
    shutil.copytree(Path(__file__).parent / "first_bench", ".", dirs_exist_ok=True)
    rows, ran = bench(
        "--methods raw --results runs", graph=["ring.csv", "--nodes", "places.csv", "--label", "side"]
    )
    assert (rows["raw"]["seeds"], ran) == ("1", [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:50], "not a whole run.*Delete it"),
        (lambda text: "[]", "not a whole run"),
        (lambda text: text.replace('"test": ', '"test": 7'), "out of range"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "version 2.*Upgrade"),
    ],
)
def test_a_damaged_run_is_named_and_kept(bench, refused, tables, damage, message):
    bench("--methods raw")
    (path,) = Path("canonode-bench").iterdir()
    path.write_text(damaged := damage(path.read_text()))
    line = refused("bench", *tables, "--methods", "raw")
    assert path.name in line
    assert re.search(message, line)
    assert path.read_text() == damaged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--methods raw node2vec", "'node2vec'.*gcn"),
        ("--methods raw grace:temperature=0", "temperature is 0"),
        ("--methods raw gat:head=2", "Did you mean heads"),
        ("--methods raw --set epochs=3", "None of these.*'epochs'"),
        ("--methods raw --set random_state=3", "--seeds"),
        ("--methods raw mine.py:embed", "Cannot read mine.py"),
        ("--methods mine.py", "mine.py:FUNCTION"),
        ("--datasets mars", "no data set 'mars'"),
        ("--seeds 0", r"--seeds \(seeds= in Python\) is 0"),
        ("--time-limit nan", r"--time-limit \(time_limit= in Python\) is nan"),
        ("--format html", "markdown, csv, latex"),
        ("--study comparison", "does not take a graph"),
        ("--study ablation --plot a.gif", "a.gif.*png"),
        ("--plot a.png", "--study ablation"),
        ("--results nodes.csv", "Cannot keep results in nodes.csv"),
        ("--no-run --rerun", "contradict"),
        ("--no-run", "no folder of results"),
    ],
)
def test_a_bad_request_is_refused_before_any_run(refused, tables, options, message):
    assert re.search(message, refused("bench", *tables, *options.split()))
    assert stored() == []


def test_a_graph_needs_its_edges_and_its_labels(refused, tables):
    assert "--label" in refused("bench", *tables[:3])
    assert "no EDGES" in refused("bench", *tables[1:])
    assert "a column of categories" in refused("bench", *tables[:3], "--label", "size")
