import sys
from pathlib import Path

import pytest
from pyarrow import parquet

from canonode.cli import answering

COMMANDS = {
    "similar": "similar v.csv",
    "clusters": "clusters v.csv",
    "links": "links v.csv edges.csv",
    "labels": "labels v.csv --labels known.csv --label kind",
}
NAMES = ["--nodes", "names.csv", "--show", "name"]


@pytest.fixture(autouse=True)
def _files(_in_an_empty_folder):
    Path("v.csv").write_text("node,x,y\n007,1,0\n7,4,3\n-5,12,5\nAda,-1,0\nBo,-4,-3\n")
    Path("edges.csv").write_text("source,target\n-5,007\n7,Ada\nBo,Ada\n")
    Path("known.csv").write_text("id,kind\n007,=spy\nAda,poet\nBo,\n")
    Path("names.csv").write_text("id,name\n-5,[red]\x1b[2Jcold\n007,James\n7,seven\nAda,Lovelace\n")


def cells(text):
    return [line.split() for line in text.splitlines()]


def test_similar_prints_a_table_with_inert_names(run):
    assert cells(run("similar", "v.csv", "007", "-k", 2, *NAMES).out) == [
        ["id", "name", "rank", "neighbour", "neighbour_name", "cosine"],
        ["007", "James", "1", "-5", r"[red]\x1b[2Jcold", "0.923"],
        ["007", "James", "2", "7", "seven", "0.800"],
    ]


def test_similar_takes_a_file_of_query_vectors(run):
    Path("new.csv").write_text("node,x,y\nCy,-8,-6\n")
    assert cells(run("similar", "v.csv", "--vector", "new.csv", "-k", 1).out) == [
        ["query", "rank", "neighbour", "cosine"],
        ["Cy", "1", "Bo", "1.000"],
    ]


def test_an_id_may_look_like_an_option(run, refused):
    assert cells(run("similar", "v.csv", "-5", "-k", 1).out)[1][:3] == ["-5", "1", "7"]
    assert cells(run("links", "v.csv", "edges.csv", "--for", "-5").out)[1][:3] == ["-5", "1", "7"]
    assert "No such option" in refused("similar", "v.csv", "--exat")
    assert "The closest: 'Ada'" in refused("similar", "v.csv", "ada")


def test_a_name_given_for_an_id_is_answered_with_its_id(refused):
    assert "In 'name', 'James' has the id '007'." in refused("similar", "v.csv", "james", *NAMES)


def test_links_skip_edges_and_can_show_the_label_column(run):
    for more in ([], ["--label", "name"]):
        out = run("links", "v.csv", "edges.csv", "--for", "007", "-k", 1, *NAMES, *more).out
        assert cells(out)[1] == ["007", "James", "1", "7", "seven", "0.800", "0.800"]


def test_clusters_are_described_by_their_typical_nodes(run):
    outcome = run("clusters", "v.csv", *NAMES, "-o", "out.parquet")
    assert parquet.read_table("out.parquet")["cluster"].to_pylist() == [0, 0, 0, 1, 1]
    assert outcome.out == "Wrote 5 rows to out.parquet\n"
    assert "Found 2 clusters" in outcome.err
    assert "0 (3 nodes): '[red]" in outcome.err


def test_labels_are_written_safely_for_the_unlabelled(run):
    outcome = run(*COMMANDS["labels"].split(), "-o", "out.tsv")
    found = [row[:2] for row in cells(Path("out.tsv").read_text())]
    assert found == [["id", "label"], ["7", "'=spy"], ["-5", "'=spy"], ["Bo", "poet"]]
    assert "2 classes from 2 labels" in outcome.err


def test_a_terminal_gets_the_first_rows_and_a_pipe_all(run, monkeypatch):
    monkeypatch.setattr(answering, "_ROWS_ON_A_TERMINAL", 3)
    monkeypatch.setattr(answering, "_ROWS_AT_ONCE", 7)
    assert len(cells(run("similar", "v.csv").out)) == 21
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    outcome = run("similar", "v.csv")
    assert len(cells(outcome.out)) == 4
    assert "first of 20 rows" in outcome.err
    assert len(cells(run("similar", "v.csv", "Bo").out)) == 5


@pytest.mark.parametrize("name", COMMANDS)
def test_no_input_is_replaced(refused, snapshot, name):
    before, arguments = snapshot(), [*COMMANDS[name].split(), *NAMES]
    for path in [argument for argument in arguments if argument.endswith(".csv")]:
        assert "same file as the input" in refused(*arguments, "-o", path)
    assert ".parquet" in refused(*arguments, "-o", "out.txt")
    assert snapshot() == before


def test_similar_starts_without_the_slow_imports(start):
    script = (
        "import sys; from canonode.cli import main\n"
        "sys.exit(main(sys.argv[1:]) or bool({'torch', 'sklearn'} & set(sys.modules)))"
    )
    process = start("similar", "v.csv", "007", *NAMES, script=script)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors
