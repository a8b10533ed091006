"""Runs the docs' commands and snippets, and checks their links and generated tables."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: .+ -->\n+)?^```(sh|python)\n((?s:.*?))^```$", re.MULTILINE)


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [(language, code) for excused, language, code in found if not excused]


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {name: value for name, value in os.environ.items() if "LLM_M" not in name}
    for language, code in blocks(page):
        program = [sys.executable] if language == "python" else ["bash", "-e", "-o", "pipefail"]
        done = subprocess.run(
            [*program, "-c", code],
            cwd=tmp_path,
            env=environment | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == 0, f"{code}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text("utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if f"({path})" not in readme] == []


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "scripts" / "make_reference.py"))
    written = script["PAGE"].read_text("utf-8")
    assert written == script["page"](), "Run: python scripts/make_reference.py"
