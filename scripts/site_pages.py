"""MkDocs hooks that make links written for GitHub work in the site too.

The README becomes the home page, and the changelog a page of its own. Any other file outside docs/
that a page links to, such as an example, becomes a page that shows its text. Headings get the
anchors that GitHub gives them.
"""

import os
import re
from collections import Counter
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page
from pymdownx.slugs import slugify

PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
LINK_TARGET = re.compile(r'(?:(?<=\]\()|(?<=<img src="))[\w./-]+(?=[#)"])')
LANGUAGES = {".py": "python", ".toml": "toml", ".cff": "yaml", ".yml": "yaml"}
UNSEARCHED = "---\nsearch: {exclude: true}\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> None:
    root = Path(config.config_file_path).resolve().parent
    docs = Path(config.docs_dir).resolve()

    def place_of(file: Path) -> Path:
        """Where a file of the project stands in the site. It is added if it is not there yet."""
        if file.is_relative_to(docs):
            return file
        name = file.relative_to(root).as_posix()
        uri = PAGES.get(name, f"files/{name.lstrip('.')}.md")
        if uri not in files.src_uris:
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(
                File.generated(config, uri, content=_listing(file, name), inclusion=unlisted)
            )
        return docs / uri

    def relinked(source: Path, uri: str) -> str:
        """A page's text, with each link leading to where its target stands in the site."""

        def new_target(link: re.Match[str]) -> str:
            target = (source.parent / link[0]).resolve()
            if not (target.is_file() and target.is_relative_to(root)):
                return link[0]  # MkDocs reports it.
            return Path(os.path.relpath(place_of(target), (docs / uri).parent)).as_posix()

        return LINK_TARGET.sub(new_target, source.read_text("utf-8"))

    sources = {page.src_uri: docs / page.src_uri for page in files.documentation_pages()}
    for name, uri in PAGES.items():
        files.append(File.generated(config, uri, content=""))
        sources[uri] = root / name
    for uri, source in sources.items():
        files.src_uris[uri].content_string = relinked(source, uri)


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, **_: object) -> None:
    if page.file.src_uri == "concepts.md":  # As front matter, this would show on GitHub.
        page.meta["search"] = {"boost": 3}
    slug_of, seen = slugify(case="lower"), Counter[str]()

    def anchor(heading: str, separator: str) -> str:
        """GitHub ends a repeated heading's anchor with -1, where MkDocs would write _1."""
        slug = slug_of(heading, separator)
        repeats = seen[slug]
        seen[slug] += 1
        return f"{slug}-{repeats}" if repeats else slug

    config.mdx_configs["toc"]["slugify"] = anchor


def _listing(file: Path, name: str) -> str:
    language, fence = LANGUAGES.get(file.suffix, "text"), "`" * 8
    text = file.read_text("utf-8").rstrip()
    return f"{UNSEARCHED}# `{name}`\n\n{fence}{language}\n{text}\n{fence}\n"
