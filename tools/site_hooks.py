"""MkDocs hooks. The site has the repository's layout, so that one link works in both."""

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from w2rate.cli import build_parser

ROOT = Path(__file__).parent.parent
COMMANDS = "<!-- each command's --help -->"


def found(*patterns: str) -> list[str]:
    paths = (path for pattern in patterns for path in sorted(ROOT.glob(pattern)))
    return [path.relative_to(ROOT).as_posix() for path in paths]


def benchmarks() -> list[str]:
    return found("benchmarks/README.md", "benchmarks/*/README.md")


def on_config(config: MkDocsConfig) -> None:
    config.nav.append({"Benchmarks": benchmarks()})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    ours = found("README.md", "CHANGELOG.md", "docs/**/*.*", "benchmarks/*/*.png") + benchmarks()
    places = str(ROOT), config.site_dir, config.use_directory_urls
    return Files(of_theme + [File(path, *places) for path in ours])


def on_page_markdown(markdown: str, **_: object) -> str:
    if COMMANDS not in markdown:
        return markdown
    os.environ["COLUMNS"] = "100"  # or argparse would wrap to the terminal of whoever builds
    return markdown.replace(COMMANDS, "\n".join(help_sections(build_parser())))


def help_sections(parser: argparse.ArgumentParser) -> Iterator[str]:
    yield f"## {parser.prog}\n\n```text\n{parser.format_help()}```\n"
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from help_sections(command)
