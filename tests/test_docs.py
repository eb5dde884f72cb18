import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import canonode as cn
from canonode.cli import main
from canonode.cli.commands import app
from canonode.cli.demo import demo

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
EXAMPLE = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def demo_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    demo(str(folder))
    return folder


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(PAGES[page])], ids=name_of)
def test_examples_run_on_the_demo_tables(page, demo_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo_folder, tmp_path / "demo"))
    for language, example in EXAMPLE.findall(PAGES[page]):
        if language == "python":
            exec(example, {})
            continue
        for line in example.removeprefix("canonode demo && cd canonode-demo\n").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert program == "canonode"
            assert main(arguments) == 0, line


def test_every_command_is_shown_and_only_with_flags_that_it_has():
    commands, shown = typer.main.get_command(app).commands, set()
    for page, text in PAGES.items():
        for name, rest in re.findall(r"(?:^|-m )canonode (\w+)(.*(?:\n +\[.*)*)", text, re.MULTILINE):
            known = {flag for option in commands[name].params for flag in option.opts + option.secondary_opts}
            assert set(re.findall(r"(?<=[ \[])--?[a-z][\w-]*", rest)) <= known, name_of(page)
            shown.add(name)
    assert shown == set(commands)


def test_the_navigation_lists_every_page_once():
    navigation = (ROOT / "mkdocs.yml").read_text("utf-8").partition("\nnav:\n")[2]
    assert sorted(re.findall(r"[\w/-]+\.md", navigation)) == sorted(map(name_of, list(PAGES)[1:]))


def test_the_first_page_leads_to_every_other():
    """A Git host shows no navigation."""
    for name in {*map(name_of, PAGES)} - {"README.md", "index.md"}:
        assert f"]({name})" in PAGES[ROOT / "docs" / ("python.md" if name.startswith("api/") else "index.md")]


def test_the_api_page_names_all_that_is_public():
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", PAGES[ROOT / "docs/python.md"]))))
    assert {*cn.__all__, *cn.nn.__all__, *cn.evaluation.__all__} - named <= {"__version__"}


def test_links_lead_somewhere():
    guide = ROOT / "CONTRIBUTING.md"
    for page, text in (PAGES | {guide: guide.read_text("utf-8")}).items():
        for name, anchor in re.findall(r"(?:\]\(|src=\")([\w./-]*)(?:#([\w-]+))?[)\"]", text):
            target = (page.parent / name).resolve() if name else page
            assert target.exists(), (name_of(page), name)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, (name_of(page), name)


def test_the_source_files_that_the_manual_names_exist():
    files = [path.as_posix() for top in ("src", "tests", "benchmarks") for path in (ROOT / top).rglob("*.py")]
    for page in ("docs/architecture.md", "CONTRIBUTING.md"):
        for name in re.findall(r"`([\w/]+\.py)`", (ROOT / page).read_text("utf-8")):
            assert any(file.endswith(f"/{name}") for file in files), (page, name)
