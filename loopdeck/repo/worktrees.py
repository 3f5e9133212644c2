"""Worktrees for single agents and lanes: naming, making, and removal that loses nothing."""

from __future__ import annotations

import itertools
import os
import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo import submodules
from loopdeck.repo.git import HOOK_TIMEOUT_S, NO_HOOKS, Git, followed, is_repository
from loopdeck.repo.ignored import copy_included, hide, included
from loopdeck.repo.snapshot import commit_tree, private_index, working_tree
from loopdeck.repo.spares import Spares

# Git reads every worktree's files while it adds, lists or removes one, and fails on one that is half there.
REGISTRY = threading.RLock()
CRYPT_KEYS = "git-crypt"


@frozen
class Worktree:
    path: Path
    branch: str
    """Empty when its HEAD is detached."""
    base: str


def listed(git: Git) -> dict[Path, str]:
    """Git's own list: each folder, and the branch that it has checked out."""
    with REGISTRY:
        records = git.out("worktree", "list", "--porcelain").split("\n\n")
    found = {}
    for record in filter(None, records):
        fields = dict(line.partition(" ")[::2] for line in record.split("\n"))
        path = Path(fields["worktree"]).resolve()
        # Git names the git folder in the main checkout's place when the two are apart, as in a submodule.
        found[git.cwd if path == git.common_dir else path] = fields.get("branch", "").removeprefix("refs/heads/")
    return found


def has_record(git: Git, path: Path) -> bool:
    """Whether `listed` has this linked worktree. It reads git's records, and waits for no other thread."""
    link = path.resolve() / ".git"
    # Git names a record after its folder, unless that name is taken.
    for record in sorted(git.common_dir.glob("worktrees/*"), key=lambda record: record.name != path.name):
        with suppress(OSError):
            if followed(record / "gitdir") == link:
                return True
    return False


def is_listed(root: Path, path: Path, branch: str) -> bool:
    if not is_repository(root) or not (path / ".git").is_file() or path.is_symlink() or path.resolve() == root:
        return False
    return listed(Git(root)).get(path.resolve()) == branch


def for_agent(root: Path, name: str, home: Path, at: str = "HEAD") -> Worktree | None:
    """A new worktree on a new branch, or None outside git and before the first commit."""
    git = Git(root)
    if not is_repository(root) or not (base := git.resolve(at)):
        return None
    slug = re.sub(r"[^\w-]+", "-", name).strip("-") or "agent"
    with REGISTRY:
        branches = git.out("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").lower().split("\n")
        prefix = next(prefix for prefix in _numbered("loopdeck") if prefix not in branches)
        folders = listed(git)
        for free in _numbered(slug):
            tree = Worktree(home.resolve() / f"loopdeck-{free}", f"{prefix}/{free}", base)
            in_use = any(f"{branch}/".startswith(f"{tree.branch.lower()}/") for branch in branches)
            if not (in_use or tree.path in folders or tree.path.exists() or tree.path.is_symlink()):
                break
        add(git, tree)
    furnish(git, tree.path)
    return tree


def _numbered(name: str) -> itertools.chain[str]:
    return itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))


def add(git: Git, tree: Worktree, *, hooks: bool = True, spares: Spares | None = None) -> None:
    home = tree.path.parent
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot make {home}: {error.strerror}.") from error
    hide(git.cwd, home.parent if home.parent.name == ".loopdeck" else home)
    # Forced twice, git takes the place of a record whose folder is gone. It never overwrites a folder.
    where = ("--no-track", "-b", tree.branch) if tree.branch else ("--detach", "--force", "--force")
    spares = spares if spares and spares.are_of_use(git, tree.base) else None
    # Git-crypt's filter fails until the worktree has the keys, so its files too have to come in a second step.
    later = ("--no-checkout",) if spares or (git.common_dir / CRYPT_KEYS).is_dir() else ()
    with REGISTRY:
        adding = ("worktree", "add", "--quiet", *later, *where, "--", str(tree.path), tree.base)
        result = git.write(*(() if hooks else NO_HOOKS), *adding, timeout_s=HOOK_TIMEOUT_S)
    # A post-checkout hook that fails or never ends sets the exit status, although the worktree is complete.
    if result.code and not is_listed(git.cwd, tree.path, tree.branch):
        result.checked()
    if later:
        inside = git.at(tree.path)
        share_keys(inside)
        if spares:
            spares.fill(inside, tree.base)
        else:
            inside.write("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD").checked()
        if hooks and os.access((folder := git.hooks_folder()) / "post-checkout", os.X_OK):
            # As git does, this takes a relative `core.hooksPath` from the owner's checkout, not from the new one.
            hook = ("hook", "run", "post-checkout", "--", "0" * len(tree.base), tree.base, "1")
            inside.write("-c", f"core.hooksPath={folder}", *hook, timeout_s=HOOK_TIMEOUT_S)


def share_keys(worktree: Git) -> None:
    """Git-crypt looks for its keys in the worktree's own git folder. With a link, `git-crypt lock` leaves no copy."""
    link = worktree.own_dir / CRYPT_KEYS
    if (worktree.common_dir / CRYPT_KEYS).is_dir() and not os.path.lexists(link):
        link.symlink_to(Path("..", "..", CRYPT_KEYS))


def furnish(git: Git, path: Path) -> None:
    submodules.fill(git, git.at(path))
    copy_included(git.cwd, path)


def holds_work(root: Path, tree: Worktree) -> bool:
    """Whether it has anything that the owner's checkout lacks."""
    git = Git(root)
    work = everything(git, tree)
    return not _absorbed(git, work, git.resolve("HEAD"))


def is_merged(root: Path, tree: Worktree) -> bool:
    git = Git(root)
    work = everything(git, tree)
    return git.tree(work) != git.tree(tree.base) and _absorbed(git, work, git.resolve("HEAD"))


def remove(root: Path, tree: Worktree, *, keep: bool = False, saved: str = "") -> str:
    """Remove a worktree and its branch. Unmerged work is refused, or with `keep` saved under the returned ref.

    `saved` is a ref that has the work already. Should the files have changed since, they count as unmerged.
    """
    git = Git(root)
    work = everything(git, tree)
    kept = ""
    if not (saved and git.tree(saved) == git.tree(work)) and not _absorbed(git, work, git.resolve("HEAD")):
        if not keep:
            raise Refusal(f"{tree.path} holds work that is not merged. Merge {tree.branch} first, or keep it.")
        kept = save(git, tree.path, work)
    discard(git, tree.path, work)
    if tree.branch and git.resolve(f"refs/heads/{tree.branch}"):
        with REGISTRY:
            git.write("branch", "--delete", "--force", "--", tree.branch).checked()
    return kept


def save(git: Git, path: Path, work: str, suffix: str = "") -> str:
    name = re.sub(r"[^\w-]+", "-", path.name)
    ref = f"refs/loopdeck/kept/{name}-{git.tree(work)[:10]}{suffix}"
    git.set_ref(ref, work)
    return ref


def check_no_inner_work(git: Git, path: Path, work: str) -> None:
    if path.exists() and (inner := submodules.with_own_work(git.at(path), work)):
        raise Refusal(f"{path} is kept: the repository at {inner[0]} inside it holds work that exists nowhere else.")


def discard(git: Git, path: Path, work: str, spares: Spares | None = None) -> None:
    """Delete a worktree whose contents are the commit `work`, which the caller has found merged or has saved."""
    check_no_inner_work(git, path, work)
    if spares and path.exists() and has_record(git, path):
        spares.keep(git.at(path))
    with REGISTRY:
        if has_record(git, path):
            result = git.write("worktree", "remove", "--force", "--", str(path))
            if result.code and has_record(git, path):
                result.checked()
            # Git forgets the worktree even when a process that is still ending kept it from emptying the folder.
            shutil.rmtree(path, ignore_errors=True)


def capture(git: Git, path: Path, tips: Sequence[str] = (), unread: Sequence[str] = ()) -> str:
    """A commit of all that a worktree holds, on top of its own commits and `tips`."""
    inside = git.at(path)
    head = inside.resolve("HEAD")
    files = working_tree(inside, head, included(git.cwd), unread)
    parents = [head, *(tip for tip in tips if not git.contains(head, tip))]
    if parents == [head] and files == git.tree(head):
        return head
    return commit_tree(git, files, parents, f"Uncommitted work in {path.name}")


def everything(git: Git, tree: Worktree) -> str:
    tip = git.resolve(f"refs/heads/{tree.branch}") if tree.branch else ""
    if not tree.path.exists():
        return tip or tree.base
    if tree.path.resolve() == git.cwd or tree.path.resolve() not in listed(git):
        raise Refusal(f"{tree.path} is not a worktree of this repository, so it is left alone.")
    return capture(git, tree.path, [tip] if tip else [])


def _absorbed(git: Git, work: str, head: str) -> bool:
    """Whether `head` has all of `work`, by a merge, or with other commits by a rebase or a squash."""
    if git.contains(head, work):
        return True
    fork = git.run("merge-base", head, work).text
    # Two parents: the agent left its branch, and the files on disk say nothing about the commits there.
    if not fork or (git.resolve(f"{work}^2") and not git.contains(head, f"{work}^2")):
        return False
    patch = git.run("diff-tree", "--patch", "--binary", fork, work, "--").checked().stdout
    if not patch:
        return False
    with private_index(git) as private:
        private.out("read-tree", head)
        return private.run("apply", "--cached", "--reverse", "--check", "--whitespace=nowarn", stdin=patch).code == 0
