import ast
import re
import runpy
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jupytext
import pytest
from markdown_it import MarkdownIt

from meanfield.figures import FIGURES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md")), *sorted((ROOT / "notebooks").glob("*.py"))]


@cache
def tokens(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".py":
        cells = jupytext.reads(text, "py:percent").cells
        text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    return MarkdownIt().enable("table").parse(text)


def anchors(page):
    """GitHub's: a heading in lower case without punctuation, and a count after one that repeats."""
    parsed, seen = tokens(page), Counter()
    for index, token in enumerate(parsed):
        if token.type == "heading_open":
            heading = "".join(part.content for part in parsed[index + 1].children)
            slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def broken_links(page):
    parts = [part for token in tokens(page) for part in token.children or ()]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if not url.scheme and (not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target))):
            yield link


def code_in_column(page, heading):
    """The code spans in one column of every table that has it."""
    column = None
    for line in page.read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")]
        if not line.startswith("|"):
            column = None
        elif heading in cells:
            column = cells.index(heading)
        elif column:
            yield from re.findall(r"`(.+?)`", cells[column])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    assert list(broken_links(page)) == []


def test_broken_links_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# The `1/P` term\n[a](#the-1p-term) [b](page.md#absent) ![c](absent.png) `[d](code)`")
    assert list(broken_links(page)) == ["page.md#absent", "absent.png"]


def test_api_reference_is_current():
    built = runpy.run_path(str(DOCS / "build_api.py"))["build"]()
    is_current = (DOCS / "api.md").read_text(encoding="utf-8") == built
    assert is_current, "run: python docs/build_api.py"
    assert ">>>" not in built


def test_troubleshooting_quotes_real_messages():
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "meanfield").rglob("*.py")]
    texts = "\n".join(str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant))
    quoted = [part for span in code_in_column(DOCS / "troubleshooting.md", "Message") for part in span.split(" … ")]
    assert quoted and [part for part in quoted if part not in texts] == []


def test_papers_name_real_figures():
    named = set(code_in_column(DOCS / "papers.md", "Figures"))
    assert named and named - set(FIGURES) == set()
