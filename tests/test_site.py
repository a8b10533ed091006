"""Builds the docs' site, and checks that it is whole and shows each page as GitHub does."""

import importlib
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

import phantom_gym
from phantom_gym.runs.suites import PHANTOM_1

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
SOURCES = {"index.html": ROOT / "README.md", "changelog.html": ROOT / "CHANGELOG.md"} | {
    page.relative_to(DOCS).with_suffix(".html").as_posix(): page
    for page in sorted(DOCS.rglob("*.md"))
    if page.name != "api.md"
}


def mkdocs_build(project, *flags):
    command = [sys.executable, "-m", "mkdocs", "build", *flags]
    return subprocess.run(command, cwd=project, capture_output=True, text=True, timeout=600)


def article(page):
    return re.search(r"<article.*</article>", page.read_text("utf-8"), re.DOTALL)[0]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    built = mkdocs_build(ROOT, "--site-dir", folder)
    assert built.returncode == 0, built.stderr
    return folder


@pytest.mark.parametrize("name", SOURCES)
def test_a_page_has_the_same_blocks_and_anchors_as_on_github(site, name):
    def blocks(html):
        return Counter(re.findall(r"<(h\d|li|ol|ul|pre|tr|td|img)\b", html))

    ours = article(site / name)
    githubs = MarkdownIt().enable("table").render(SOURCES[name].read_text("utf-8"))
    assert blocks(ours) == blocks(githubs)
    headings = re.findall(r"<h\d>(.*)</h\d>", githubs)
    slugs = [
        re.sub(r"<.*?>|&\w+;|[^\w -]", "", text.lower()).replace(" ", "-") for text in headings
    ]
    repeats = [slugs[:place].count(slug) for place, slug in enumerate(slugs)]
    anchors = [f"{slug}-{n}" if n else slug for slug, n in zip(slugs, repeats, strict=True)]
    assert re.findall(r'<h\d id="(.*?)"', ours) == anchors


def test_no_page_loads_anything_from_the_network(site):
    remote = re.compile(r"""<(?!a\b)\w+[^<>]*\b(?:src|href)=["'](?:https?:)?//[^>]*""")
    pages = list(site.rglob("*.html"))
    assert len(pages) > len(SOURCES)
    assert [tag for page in pages for tag in remote.findall(page.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    "module",
    [
        "phantom_gym",
        "phantom_gym.authoring",
        "phantom_gym.adapters.gymnasium",
        "phantom_gym.adapters.trl",
        "phantom_gym.adapters.verifiers",
        "visual_memory",
    ],
)
def test_the_api_page_has_an_entry_for_every_export(site, module):
    entries = re.findall(r'<h3 id="[\w.]+\.(\w+)"', article(site / "api.html"))
    assert set(importlib.import_module(module).__all__) - set(entries) == set()


def test_every_member_that_the_api_page_lists_exists(site):
    """mkdocstrings silently leaves out a member that it cannot find."""
    html = article(site / "api.html")
    entry = r"::: (\S+)\n(?: .*\n)*? +members:\s+\[([^\]]*)"
    listed = [
        f"{name}.{member}"
        for name, members in re.findall(entry, (DOCS / "api.md").read_text("utf-8"))
        for member in re.findall(r"\w+", members)
    ]
    assert "phantom_gym.Dialogue.from_record" in listed
    assert [name for name in listed if f'id="{name}"' not in html] == []


@pytest.fixture
def project(tmp_path):
    """A project of one page, built with our settings and our hook."""
    files = {
        "mkdocs.yml": f"INHERIT: {ROOT / 'mkdocs.yml'}\nwatch: []\nplugins: []\n"
        "nav: [index.md, guides/a.md, changelog.md]",
        "README.md": "# Home\n\n[A](docs/guides/a.md#part) [News](CHANGELOG.md)",
        "CHANGELOG.md": "# News",
        "docs/guides/a.md": "# A\n\n## Part\n\n[Home](../../README.md) [Code](../../example.py)",
        "example.py": "shown_as_text = '<b>'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts" / "site_pages.py", tmp_path / "scripts")
    return tmp_path


def test_links_to_files_outside_docs_lead_to_pages_of_the_site(project):
    built = mkdocs_build(project, "--strict")
    assert built.returncode == 0, built.stderr
    site = project / "outputs" / "site"

    def links(name):
        return re.findall(r'href="([^#].*?)"', article(site / name))

    assert links("index.html") == ["guides/a.html#part", "changelog.html"]
    assert links("guides/a.html") == ["../index.html", "../files/example.py.html"]
    listing = article(site / "files" / "example.py.html")
    assert "shown_as_text" in listing and "&lt;b&gt;" in listing


@pytest.mark.parametrize(
    ("name", "text", "named"),
    [
        ("README.md", "[A](docs/guides/a.md#gone)", "#gone"),
        ("docs/guides/a.md", "## Part\n\n[Code](../../gone.py)", "gone.py"),
        ("docs/unlisted.md", "# Unlisted", "unlisted.md"),
    ],
)
def test_a_broken_anchor_a_broken_link_or_an_unlisted_page_fails(project, name, text, named):
    (project / name).write_text(text)
    built = mkdocs_build(project, "--strict")
    assert built.returncode == 1 and named in built.stderr and "strict mode" in built.stdout


def test_the_citations_name_this_version_and_the_suites_hash():
    methods = (DOCS / "methods.md").read_text("utf-8")
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    assert citation["version"] == phantom_gym.__version__
    assert f"version = {{{phantom_gym.__version__}}}" in methods
    assert f"`{PHANTOM_1.hash}` for `{PHANTOM_1.name}`" in methods
