"""The pages on public data print what they show. Their `bash` and `py` blocks are run here, in order."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from canonode.cli import main

DOCS = Path(__file__).parents[1] / "docs"
BLOCK = re.compile(r"^```(bash|py|text)\n(.*?)^```", re.DOTALL | re.MULTILINE)
DECIMAL = r"(\d+\.\d+)"


def run_page(page, capsys):
    """Gives the number of outputs that were compared."""
    printed, n_compared = "", 0
    for language, block in BLOCK.findall((DOCS / page).read_text("utf-8")):
        if language == "text":
            assert_shows(block, printed)
            n_compared += 1
            continue
        if language == "py":
            exec(block, {})
        # Other lines install and download. The report would take longer than all the rest together.
        for command in re.findall(r"^canonode (.*)", block, re.MULTILINE):
            assert main(shlex.split(command.removesuffix(" --report report.html"))) == 0, command
        printed = " ".join("".join(capsys.readouterr()).split())
    return n_compared


def assert_shows(shown, printed):
    """Words and counts are exact. Scores vary with the processor, and so may one entry of a ranking."""
    ranked = []
    for line in shown.splitlines():
        cells = re.split(r"\s{2,}", line.strip())
        if len(cells) > 5 and re.fullmatch(DECIMAL, cells[-1]):
            ranked.append(cells[-2])
        elif not line.startswith("Verdict:"):
            parts = re.split(DECIMAL, " ".join(cells))
            words = [".*?".join(map(re.escape, part.split("..."))) for part in parts[::2]]
            found = re.search(DECIMAL.join(words), printed)
            assert found, (line, printed)
            assert [*map(float, found.groups())] == pytest.approx([*map(float, parts[1::2])], rel=0.1), line
    assert sum(name not in printed for name in ranked) <= 1, (ranked, printed)


def test_the_tutorial_on_movielens(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("ratings.csv", "movies.csv"):
        shutil.copy(real_data / "relational/movielens" / name, name)
    assert run_page("tutorial.md", capsys) == 7


def test_the_database_guide_on_chinook(real_data, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(real_data / "relational/chinook.sqlite", "chinook.sqlite")
    assert run_page("how-to/database.md", capsys) == 5
