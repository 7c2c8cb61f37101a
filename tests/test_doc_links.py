"""Relative links and anchors in the documentation."""

import re
from urllib.parse import unquote, urlsplit

import pytest
from synthetic_data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def read_prose(path):
    """Return the Markdown in `path` without its fenced code blocks."""
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def list_anchors(path):
    """Return the anchors that GitHub generates for the headings in `path`."""
    headings = re.findall(r"^#+ (.+)$", read_prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def find_broken_links(page):
    """Return the relative link targets in `page` whose file or anchor does not exist."""
    broken_links = []
    prose_without_code = re.sub(r"`[^`\n]*`", "", read_prose(page))
    for link in re.findall(r"\]\(([^)\s]+)\)", prose_without_code):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and url.fragment not in list_anchors(target)):
            broken_links.append(link)
    return broken_links


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert find_broken_links(page) == []


def test_missing_files_and_anchors_are_detected(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# Models: `lm@MODEL`\n[a](#models-lmmodel) [b](page.md#absent) [c](absent.md)\n")
    assert find_broken_links(page) == ["page.md#absent", "absent.md"]
