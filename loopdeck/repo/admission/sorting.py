"""Sorts what a worktree holds into work, litter, and what somebody has to decide about."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from fnmatch import fnmatch
from pathlib import Path

from loopdeck.landing.concerns import Concern, OwnersWord
from loopdeck.model.frozen import frozen
from loopdeck.repo.admission import secrets, unseen
from loopdeck.repo.admission.contents import MAX_BYTES, Contents, nested_repository, stored_files, too_large
from loopdeck.repo.admission.litter import Litter, is_output
from loopdeck.repo.git import Git
from loopdeck.repo.ignored import included
from loopdeck.repo.snapshot import add_by_force, commit_tree, private_index, reset_paths, working_tree
from loopdeck.repo.trees import GITLINK, listing_of
from loopdeck.repo.worktrees import save
from loopdeck.sandbox.placeholders import placeholders

MAX_IGNORED = 200


@frozen
class TaskWords:
    """What the owner has said about the work."""

    goal: str = ""
    """Its title, criteria and checks. A file that these name is not litter."""
    details: str = ""
    """The rest. An ignored file that either names is part of the work."""
    reports: str = ""
    """A glob of the gate's test reports."""
    word: OwnersWord = field(default_factory=OwnersWord)


@frozen
class Withheld:
    """What the worktree holds and its candidate does not."""

    concerns: tuple[Concern, ...] = ()
    left_out: tuple[str, ...] = ()
    """Litter, and what the owner said to leave out."""
    allowed: tuple[Concern, ...] = ()
    """What would be withheld but for the owner's word."""


def admitted_tree(
    git: Git,
    worktree: Path,
    base: str,
    asked: TaskWords,
    leave_out: Sequence[str] = (),
    without_setup: Callable[[str], str] = str,
) -> tuple[str, Withheld]:
    """The tree of the work. Whatever is withheld is in it as it is in `base`."""
    inside, word = git.at(worktree), asked.word
    tracked, from_setup = listing_of(git, base), unseen.from_setup(inside)
    litter, not_work = Litter(worktree, tracked), {*leave_out, *included(git.cwd)}
    folders = tuple(f"{path}/" for path in leave_out)

    def is_apart(path: str) -> bool:
        return path in not_work or path.startswith(folders)

    def is_allowed(concern: Concern) -> bool:
        return any((each.path, each.version) == (concern.path, concern.version) for each in word.allowed)

    has_submodules = (worktree / ".gitmodules").is_file()
    submodules = unseen.submodule_paths(inside, "--file", ".gitmodules") if has_submodules else []
    # Litter and very large files are found by name and size, so that git never reads them.
    left_out, concerns = {name for name in placeholders(worktree) if name not in tracked}, list[Concern]()
    changed = inside.names("diff-index", "-z", "--name-only", "--no-renames", "--diff-filter=d", base, "--")
    for path in (path for path in (*changed, *unseen.untracked(inside)) if not is_apart(path)):
        if (place := litter.holding(path)) and not (place == path and _names(asked.goal, path)):
            left_out.add(place)
        elif path.endswith("/"):
            concerns += [] if path[:-1] in submodules else [nested_repository(path[:-1])]
        elif (large := too_large(git, base, path, unseen.size(worktree / path))) and not _is_in_lfs(inside, path):
            concerns += [] if is_allowed(large) else [large]
    unread = sorted({*left_out, *(concern.path for concern in concerns)})
    concerns = [concern for concern in concerns if concern.path not in from_setup]
    tree = without_setup(working_tree(inside, base, sorted(not_work), unread))

    ignored = list(
        _ignored_work(inside, asked, lambda path: is_apart(path) or path in from_setup or litter.holding(path))
    )
    if forced := [concern.path for concern in ignored if is_allowed(concern)]:
        tree = _edited(inside, tree, lambda private: add_by_force(private, forced))
    found = Contents(git, inside, base, tree).concerns(stored_files(git, "diff-tree", base, tree))
    if stored := [concern for concern in found if not is_allowed(concern)]:
        tree = _edited(inside, tree, lambda private: reset_paths(private, base, [concern.path for concern in stored]))
    concerns += [*stored, *(concern for concern in ignored if concern.path not in forced)]
    for path in submodules:
        if edits := [name for name in unseen.submodule_edits(inside, path) if name not in from_setup]:
            why = f"a submodule with edits that no commit here can hold, such as {edits[0]!r}"
            concerns.append(Concern(path, why, can_land=False))

    # An ignored file stays a concern, for nobody to decide, so that it is kept when the worktree goes.
    concerns = [
        replace(each, needs_owner=False) if each.ignored and each.path in word.left_out else each for each in concerns
    ]
    dropped = {each.path for each in concerns if each.path in word.left_out and not each.ignored}
    return tree, Withheld(
        tuple(concern for concern in concerns if concern.path not in dropped),
        tuple(sorted((left_out - from_setup) | dropped)),
        word.allowed,
    )


def in_history(git: Git, base: str, head: str, tree: str, allowed: Sequence[Concern] = ()) -> list[str]:
    """What a branch's own commits hold that may not land, even if a later commit removes it. `tree` is admitted."""
    files = stored_files(git, "log", "--format=", "--no-show-signature", "-m", head, "--not", base)
    if not files:
        return []
    before, after = listing_of(git, base), listing_of(git, tree)
    litter = Litter(git.cwd, {*before, *after})
    places = {file: litter.holding(file.path) for file in files}
    # A submodule's earlier commits matter to no clone of the result.
    rest = [file for file in files if not places[file] and file.mode != GITLINK]
    known = {(each.path, each.version) for each in allowed}
    found = (
        each.path for each in Contents(git, git, base, tree).concerns(rest) if (each.path, each.version) not in known
    )
    messages = git.out("log", "--format=%B", "--no-show-signature", head, "--not", base, "--")
    in_message = ["a likely secret in a message"] if secrets.holds_secret(messages) else []
    return [*sorted({*found, *filter(None, places.values())}), *in_message]


def keep_ignored(git: Git, worktree: Path, concerns: Sequence[Concern]) -> None:
    """Save ignored files under a ref, before their worktree is removed."""
    paths = [concern.path for concern in concerns if concern.ignored]
    if paths and (worktree / ".git").is_file():
        inside = git.at(worktree)
        tree = _edited(inside, "--empty", lambda private: add_by_force(private, paths))
        save(git, worktree, commit_tree(git, tree, [], f"Ignored files in {worktree.name}"), "-ignored")


def _ignored_work(inside: Git, asked: TaskWords, is_apart: Callable[[str], object]) -> Iterator[Concern]:
    words = f"{asked.goal}\n{asked.details}"

    def skip(path: str) -> object:
        is_named = path in words if path.endswith("/") else _names(words, path)
        return is_apart(path) or fnmatch(path, asked.reports) or (is_output(path) and not is_named)

    paths = sorted(unseen.ignored(inside, skip), key=lambda path: not _names(words, path))
    for path in paths[:MAX_IGNORED]:
        size_bytes = unseen.size(inside.cwd / path)
        concern = Concern(path, "a new file that git ignores", str(size_bytes), needs_owner=False, ignored=True)
        if _names(words, path) and not (is_output(path) or secrets.has_secret_name(path)):
            yield replace(concern, why=f"{concern.why}, and the task names it", needs_owner=True)
        elif size_bytes <= MAX_BYTES:
            yield concern


def _names(text: str, path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(name and name in text and re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w/-]|\.\w)", text))


def _is_in_lfs(inside: Git, path: str) -> bool:
    return inside.out("check-attr", "filter", "--", path).endswith(": lfs")


def _edited(inside: Git, tree: str, edit: Callable[[Git], None]) -> str:
    with private_index(inside) as private:
        private.out("read-tree", tree)
        edit(private)
        return private.out("write-tree")
