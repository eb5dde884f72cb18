import json
import re
from pathlib import Path

import pytest

import canonode as cn
from canonode.report import map_places as layout
from canonode.report import page, subject
from canonode.scale import memory_plan as plan


@pytest.fixture(autouse=True)
def _few_landmarks(monkeypatch):
    """t-SNE would take most of the time, and has tests of its own."""
    monkeypatch.setattr(layout, "_LANDMARKS", 11)


def map_in(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', Path(path).read_text("utf-8"))[1])


def test_a_saved_model_gets_the_report_that_its_fit_got(run, tables, trained):
    first = run("embed", *tables, *trained, "-o", "v.npz", "--save-model", "model", "--report", "first.html")
    second = run("report", "model", *tables, "-o", "second.html")
    assert first.out.endswith(" first.html\n")
    assert second.out.startswith("Verdict: The vectors ")
    assert Path("first.html").read_bytes() == Path("second.html").read_bytes()
    assert len(list(Path().iterdir())) == 6


def test_the_printed_verdict_is_the_heading_of_the_page(run, planted):
    cn.prepare(planted(), to="store")
    printed = run("embed", "store", "--dim", "16", "-o", "v.npz", "--report", "report.html").out
    heading = re.search("<h1>(.*)</h1>", Path("report.html").read_text("utf-8"))[1]
    assert "for similar nodes" in heading
    assert f"Verdict: {heading}\n" in printed


def test_row_blocks_report_on_parts_without_loading_the_graph(run, tables, monkeypatch):
    monkeypatch.setattr(subject, "MOST_SHOWN", 30)
    monkeypatch.setattr(subject, "MOST_JUDGED_NODES", 40)
    monkeypatch.setitem(plan._BLOCK_ROWS, "cpu", (16,))
    embed = ["embed", *tables, "--dim", "8", "-o", "v.npz", "--save-model", "model", "--report"]
    monkeypatch.setattr(page, "score_labels", lambda _: None)  # For speed.
    run(*embed, "whole.html")
    run("prepare", *tables, "-o", "store")
    monkeypatch.setattr(cn.GraphCCA, "_most_whole_bytes", 0)
    monkeypatch.delattr("canonode.store.stored_graph.Store.graph")
    for command in (embed, ["report", "model", "store", "--memory", "1GB", "-o"]):
        assert "Plan: row blocks" in run(*command, "blocks.html").err
        for key in ("ids", "nearest", "colourings"):
            assert map_in("blocks.html")[key] == map_in("whole.html")[key]
        assert "part of it: 40 of the 60 nodes" in Path("blocks.html").read_text("utf-8")
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("missing/r.html", "does not exist"),
        ("nodes.csv", "same file as the input"),
        ("v.npz", "are the same file"),
    ],
)
def test_a_bad_path_is_refused_before_the_work(refused, tables, snapshot, path, message):
    before = snapshot()
    assert message in refused("embed", *tables, "-o", "v.npz", "--report", path)
    assert snapshot() == before


def test_the_report_does_not_replace_its_model(refused, tables):
    Path("model").write_text("precious")
    assert "same file as the input model" in refused("report", "model", *tables, "-o", "model")


@pytest.mark.parametrize("options", [[], ["--checkpoint", "progress"]], ids=["whole", "blocks"])
def test_a_failed_report_keeps_the_vectors_and_the_earlier_report(run, tables, monkeypatch, options):
    def run_out(*_):
        raise MemoryError

    monkeypatch.setattr(page, "form_opinion", run_out)
    Path("r.html").write_text("earlier")
    outcome = run("embed", *tables, "--dim", "8", *options, "-o", "v.npz", "--report", "r.html", code=2)
    assert "The vectors in v.npz are complete" in outcome.err
    assert cn.read_vectors("v.npz").vectors.shape == (60, 8)
    assert Path("r.html").read_text() == "earlier"
