"""Everything that is looked up before the owner is asked anything."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from loopdeck.agents import health, own_providers
from loopdeck.board.offers import waiting
from loopdeck.board.sources import find_tracker, task_source
from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.evidence import awaited
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.formats.settled import read_report
from loopdeck.formats.standing import allowed_in, read_standing
from loopdeck.model.charter import Charter, LoopFacts
from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.model.morning import CloseoutEntry
from loopdeck.model.provider import Health
from loopdeck.model.runfiles import Closeout
from loopdeck.model.task import Board
from loopdeck.providers import registry
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.ignored import INCLUDE_FILE
from loopdeck.repo.suggest import Suggestion, local_settings_files, suggest
from loopdeck.repo.target import Target, find_target
from loopdeck.runner import sandboxes
from loopdeck.runner.landed import Landings
from loopdeck.sandbox.availability import Availability
from loopdeck.store import settings as settings_files
from loopdeck.store.paths import DeckPaths
from loopdeck.store.settings import Settings
from loopdeck.text_file import read_document
from loopdeck.workflows.syncing import sync
from loopdeck.workflows.verification import today

MAX_GRANT_CHARS = 400
"""A longer command is a script, which will not come again word for word."""
T = TypeVar("T")


@frozen
class Survey:
    paths: DeckPaths
    settings: Settings
    git: Git
    target: Target
    tracked: frozenset[str]
    facts: LoopFacts
    board: Board | None
    tracker: str
    """What the flag or the last charter chose; empty to go by LOOP.md."""
    previous: Charter | None
    closeout: Closeout | None
    entries: tuple[CloseoutEntry, ...]
    """Its rulings and questions, with what the owner has said of them since."""
    granted: tuple[str, ...]
    """The `allow:` lines that the owner has given before."""
    opened: tuple[str, ...]
    """The hosts and services that the owner has allowed since the last loop."""
    providers: dict[str, Health]
    suggestion: Suggestion
    include: tuple[str, ...]
    """Files for a `.worktreeinclude`, when there is none."""
    sandbox: Availability
    warnings: tuple[str, ...]

    @property
    def root(self) -> Path:
        return self.paths.root

    @property
    def denied_commands(self) -> list[str]:
        """Lanes are also denied files, plans and tools, which no `allow:` line can grant."""
        return [text for text in (self.closeout.denied if self.closeout else ()) if can_be_granted(text)]


def can_be_granted(text: str) -> bool:
    first = next(iter(text.split()), "")
    is_file = first.startswith(("/", "../", "~")) and not shutil.which(first)
    return len(text) <= MAX_GRANT_CHARS and not is_file and not re.fullmatch(r"[A-Z][a-z]+:?|https?://.*|", first)


def standing_file(root: Path) -> Path:
    return root / layout.FOLDER / "standing.md"


def take_survey(paths: DeckPaths, env: Mapping[str, str], provider: str = "", tracker: str = "") -> Survey:
    """With a `provider`, the others are not checked, which takes a moment each."""
    root = paths.root
    if not is_repository(root):
        raise Refusal(f"{root} is not a git repository, and a loop lands its work in one. Run `git init` and commit.")
    paths.create()
    loaded, git = settings_files.load(paths), Git(root, env)
    settings = loaded.settings
    own_providers.offer(settings)
    warnings = [trouble] if (trouble := sync(paths, settings, git.environment)) else []
    if loaded.unaccepted:
        warnings.append(f"Left out until you accept them in the deck: {'; '.join(loaded.unaccepted)} (loopdeck.toml).")
    if not (sandbox := sandboxes.availability(settings, git.environment)).tool:
        warnings.append(sandbox.warning)
    facts = read_loopmd(root)
    target = find_target(git, facts.landing_branch)
    tracked = frozenset(git.names("ls-tree", "-r", "-z", "--name-only", target.ref))
    source, board = task_source(root, find_tracker(root, tracker)), None
    if source.exists():
        compared = Landings(git, target, source).compare(source.read())
        board = compared.board
        warnings += [*compared.about_gone, *compared.about_unmarked]
    previous = _read_if_possible(read_charter, layout.newest_charter(root), warnings)
    granted = allowed_in(read_document(standing_file(root)).text) if standing_file(root).exists() else ()
    report = _read_if_possible(read_report, layout.newest_closeout(root), warnings)
    allowed = [grant for _, grant in report.allowed] if report else []
    commands = [grant.removeprefix("command ") for grant in allowed if grant.startswith("command ")]
    if provider:
        providers = {registry.get(provider).name: health.check(settings, env, provider)}
    else:
        providers = health.check_all(settings, env)
    return Survey(
        paths=paths,
        settings=settings,
        git=git,
        target=target,
        tracked=tracked,
        facts=facts,
        board=board,
        tracker=tracker or (previous.tracker if previous else ""),
        previous=previous,
        closeout=report.closeout if report else None,
        entries=report.entries if report else (),
        granted=tuple(dict.fromkeys((*granted, *(read_standing(previous).allow if previous else ()), *commands))),
        opened=tuple(grant for grant in allowed if not grant.startswith("command ")),
        providers=providers,
        suggestion=suggest(root, tracked, env.get("PATH")),
        include=() if (root / INCLUDE_FILE).exists() else local_settings_files(git),
        sandbox=sandbox,
        warnings=(
            *warnings,
            *facts.unhonoured,
            *_board_warnings(board),
            *_due(board),
            *_uncommitted(git, board, target),
        ),
    )


def _due(board: Board | None) -> Iterator[str]:
    if due := [item.task.id for item in (awaited(board) if board else ()) if item.is_due(today())]:
        yield f"The evidence for {', '.join(due)} is due. `loopdeck verify` checks it, and reopens what fails."


def _read_if_possible(read: Callable[[Path], T], path: Path | None, warnings: list[str]) -> T | None:
    """A broken file of the last loop must not keep the next one from being prepared."""
    try:
        return read(path) if path else None
    except Refusal as refusal:
        warnings.append(f"Nothing is carried over from {refusal}")
        return None


def _board_warnings(board: Board | None) -> Iterator[str]:
    problems = board.problems if board else ()
    if board and board.offers:
        yield waiting(board.offers)
    yield from (f"{problem.path}: {problem.message}" for problem in problems[:5])
    if len(problems) > 5:
        yield f"`loopdeck board` names {len(problems) - 5} more files with problems."


def _uncommitted(git: Git, board: Board | None, target: Target) -> Iterator[str]:
    changed = git.run("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
    names = [entry[3:] for entry in changed.text.split("\0") if entry]
    if names := [name for name in names if not (board and (git.cwd / name).is_relative_to(board.folder))]:
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        yield f"Lanes start from the last commit on {target.branch}, without your uncommitted changes to {listed}."
