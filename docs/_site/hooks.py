"""What the site needs beyond MkDocs, so that the pages can be written for a Git host."""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[2]
LINK = re.compile(r'(?:(?<=\]\()|(?<=src="))[\w./-]+(?=[#)"])')
# The full path of each public name, by its last part.
PUBLIC = {
    path.rpartition(".")[2]: path
    for page in ROOT.glob("docs/api/*.md")
    for path in re.findall(r"^::: (\S+)", page.read_text("utf-8"), re.MULTILINE)
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Give a page to each file outside docs/ that a page links to, such as an example."""

    def relinked(text: str, origin: Path, uri: str) -> str:
        def link(match: re.Match[str]) -> str:
            target = (origin.parent / match[0]).resolve()
            if not target.exists() or not target.is_relative_to(ROOT):
                return match[0]  # MkDocs reports it.
            return posixpath.relpath(uri_of(target), posixpath.dirname(uri) or ".")

        return LINK.sub(link, text)

    def uri_of(path: Path) -> str:
        if path.is_relative_to(ROOT / "docs"):
            return path.relative_to(ROOT / "docs").as_posix()
        uri = f"repository/{path.relative_to(ROOT).as_posix().removesuffix('.md')}.md"
        if uri not in files.src_uris:
            files.append(page := File.generated(config, uri, content=""))
            page.content_string = relinked(_as_markdown(path), path, uri)
        return uri

    for page in list(files.documentation_pages()):
        page.content_string = relinked(page.content_string, ROOT / "docs" / page.src_uri, page.src_uri)
    return files


def _as_markdown(path: Path) -> str:
    title = f"# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_dir():
        return title + "".join(f"- [{f.name}]({path.name}/{f.name})\n" for f in sorted(path.glob("*.py")))
    text = path.read_text("utf-8")
    return text if path.suffix == ".md" else f"{title}````{path.suffix[1:] or 'text'}\n{text}````\n"


def on_page_content(html: str, page: Page, **_: object) -> str:
    """Link the public names in the API's pages, which keeps markup for links out of the docstrings."""
    if not page.file.src_uri.startswith(("api/", "python.md")):
        return html

    def link(match: re.Match[str]) -> str:
        if match[1] not in PUBLIC:
            return match[0]
        # An attribute has no anchor of its own, and stays plain.
        return f'<autoref identifier="{PUBLIC[match[1]]}{match[2]}" optional>{match[0]}</autoref>'

    # Bold code is the name of an argument.
    return re.sub(r"(?<!<b>)<code>(\w+)((?:\.\w+)?)</code>", link, html)
