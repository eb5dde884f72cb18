import csv
import re
import runpy
from pathlib import Path

import pytest
import torch

from canonode.cli.demo import demo

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def after_the_demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    demo(str(folder / "canonode-demo"))
    return folder


@pytest.fixture
def output_of(after_the_demo, monkeypatch, capsys):
    def output_of(name):
        monkeypatch.chdir(after_the_demo)
        with torch.random.fork_rng():
            runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return output_of


def percentages(pattern, text):
    return [int(number) for number in re.findall(pattern, text)]


def test_recommendations_are_new_and_from_the_same_department(output_of):
    output = output_of("recommendations.py")
    recommender, popularity, _ = percentages(r"(\d+)%", output)
    assert recommender > popularity
    skus = re.findall(r"P\d{4}", output)
    pairs = [(skus[at], other) for at in range(0, len(skus), 4) for other in skus[at + 1 : at + 4]]
    with Path("canonode-demo/products.csv").open() as file:
        department = {row["sku"]: row["department"] for row in csv.DictReader(file)}
    bought = Path("canonode-demo/bought_together.csv").read_text()
    assert len(pairs) == 15
    assert not any(f"{a},{b}" in bought or f"{b},{a}" in bought for a, b in pairs)
    assert sum(department[a] == department[b] for a, b in pairs) >= 12


def test_the_pyg_loop_lowers_the_loss_and_beats_the_words(output_of):
    output = output_of("pyg_training_loop.py")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    words, vectors = percentages(r"(\d+)%", output)
    assert losses[-1] < losses[0] - 10
    assert vectors > words + 10


def test_the_sklearn_model_is_far_above_guessing(output_of):
    guessing, model = percentages(r"(\d+)% right", output_of("sklearn_model.py"))
    assert guessing < 20
    assert model > 90


def test_the_database_model_is_far_above_guessing(output_of):
    assert percentages(r"(\d+)% right", output_of("database_model.py"))[0] > 85
