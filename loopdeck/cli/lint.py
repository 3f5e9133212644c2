"""`loopdeck lint`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import click

from loopdeck.board.sources import task_source
from loopdeck.formats.layout import FOLDER, number_in
from loopdeck.formats.lint import LintFinding, lint_charter, lint_loopmd, lint_queue
from loopdeck.model.errors import Refusal
from loopdeck.store.paths import find_root
from loopdeck.text_file import without_controls

_files = click.argument("files", nargs=-1, required=True, type=click.Path(readable=False, path_type=Path))
_repo = click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The checkout whose board a queue is held against. Default: the one that holds the charter.",
)


@click.group()
def lint() -> None:
    """Check a charter, a queue or LOOP.md against the loop protocol's rules.

    Prints `<rule> <path>:<line> <text>` for each finding, and exits 1 if one is more than a warning.

    \b
    Rules:
      IO      a file that cannot be read, or is not UTF-8
      C1, L1  a charter over 8,192 bytes; a LOOP.md over 6,144
      C2      a bad first line, or a number that is not the file name's
      C3      a missing key, a <placeholder>, a bad harness, lanes or budget
      C4      no First wave table; more than 20 rows only warns
      C5      a standing that is malformed, unreadable or has another digest
      Q1-Q4   a ready task that is excluded by id, is Done, has an excluded
              label, or is not on the board
      L2      a bad first line, key or gate declaration in LOOP.md
      L3, L4  a date, loop number or commit there; a pointer into the protocol

    \b
    Examples:
      loopdeck lint charter codex/charter-2027-01-12-loop3.md
      loopdeck lint queue codex/charter-2027-01-12-loop3.md codex/loop3/QUEUE.md
      loopdeck lint loopmd LOOP.md
    """


@lint.command()
@_files
@_repo
def charter(files: tuple[Path, ...], repo: Path | None) -> None:
    """Check charters.

    \b
    Example:
      loopdeck lint charter codex/charter-2027-01-12-loop3.md
    """
    _report(finding for path in files for finding in lint_charter(path))


@lint.command()
@_files
@_repo
def queue(files: tuple[Path, ...], repo: Path | None) -> None:
    """Check the ready tasks of a queue: [CHARTER] QUEUE.md.

    Without CHARTER, that of the queue's own loop is taken.

    \b
    Example:
      loopdeck lint queue codex/loop3/QUEUE.md
    """
    source, *queues = files if len(files) > 1 else (_charter_of(files[0]), *files)
    folder = source.absolute().parent
    root = repo or find_root(folder.parent if folder.name == FOLDER else Path.cwd())
    try:
        board = task_source(root).read()
    except Refusal:
        board = None
    _report(finding for path in queues for finding in lint_queue(source, path, board))


@lint.command()
@_files
@_repo
@click.option("--offline", is_flag=True, help="Accepted for scripts: no rule here uses the network.")
def loopmd(files: tuple[Path, ...], repo: Path | None, offline: bool) -> None:
    """Check LOOP.md files.

    \b
    Example:
      loopdeck lint loopmd LOOP.md --offline
    """
    _report(finding for path in files for finding in lint_loopmd(path))


def _charter_of(queue_file: Path) -> Path:
    folder = queue_file.absolute().parent
    for path in sorted(folder.parent.glob(f"charter-*-loop{number_in(folder.name)}.md")):
        return path
    raise click.UsageError(f"No charter lies beside {folder}. Name it: loopdeck lint queue CHARTER QUEUE.md")


def _report(findings: Iterable[LintFinding]) -> None:
    failed = False
    for finding in findings:
        click.echo(without_controls(str(finding)))
        failed |= finding.fails
    if failed:
        raise SystemExit(1)
