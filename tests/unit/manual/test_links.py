"""Every relative link in every Markdown file leads somewhere, and the index leads to every page."""

import os
import re
from urllib.parse import unquote, urlsplit

import pytest
from manual.pages import CHECKOUT, page
from package.artifact import source_files

FILES = source_files()
PAGES = sorted(name for name in FILES if name.endswith(".md"))
# Messages, comments and argument specs name pages from the top of the checkout.
NAMED_PAGE = re.compile(r"\bdocs/[\w/-]+\.md")


def targets(name):
    """Each relative link as a path from the top of the checkout, and its anchor."""
    for link in map(urlsplit, page(name).links):
        if not link.scheme:
            path = os.path.normpath(f"{name}/../{unquote(link.path)}") if link.path else name
            yield path, link.fragment


def leads_somewhere(path, anchor):
    return (CHECKOUT / path).exists() and (not anchor or anchor in page(path).anchors)


@pytest.mark.parametrize("name", PAGES)
def test_each_link_leads_to_a_file_and_a_heading(name):
    assert [target for target in targets(name) if not leads_somewhere(*target)] == []


def test_the_index_lists_every_page():
    listed = {path for index in ("docs/README.md", "docs/deployers/README.md") for path, _ in targets(index)}

    assert {name for name in PAGES if name.startswith("docs/")} - listed - {"docs/README.md"} == set()


def test_each_page_that_the_product_names_exists():
    sources = [name for name in FILES if name.startswith(("plugins/", "roles/", "playbooks/", "monitoring/"))]
    named = {found for name in sources for found in NAMED_PAGE.findall((CHECKOUT / name).read_text())}

    assert named
    assert named - FILES == set()
