"""A private git folder that a sandbox sees instead of the real one, which all worktrees share.

It has its own refs, stash, config and hooks, and reads the real objects. Code in the sandbox may have rewritten that
config and those hooks, so git is never run on this folder from outside.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import CliNeeds, Sandbox, SandboxTool
from loopdeck.repo.git import Git
from loopdeck.sandbox.bubblewrap import Mount
from loopdeck.sandbox.command import wrap

_COPIED = ("HEAD", "config", "info", "hooks", "shallow", "reftable", "git-crypt")
_FIRST_REFS = "first-refs"
_SECRETS = re.compile(rb"(?im)(?<=://)[^/@\s]*:[^/@\s]*@|(?<=https://)[^/@\s]+@|^\s*extraheader\s*=.*$")


def in_sandbox(
    sandbox: Sandbox, git: Git, argv: Sequence[str], env: Mapping[str, str], who: str, cli: CliNeeds | None = None
) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run `argv` in the sandbox, in the worktree of `git`."""
    try:
        outbox(sandbox).mkdir(parents=True, exist_ok=True)
        mounts = [Mount.writable(outbox(sandbox)), *_git_mounts(sandbox, git)]
    except (OSError, shutil.Error) as error:
        raise Refusal(f"Cannot make the git folder of the sandbox for {who}: {error}") from error
    return wrap(sandbox, argv, git.cwd, env, who=who, mounts=mounts, cli=cli)


def committable(git: Git) -> tuple[Path, ...]:
    """The folders that a commit on a detached HEAD writes to, for a sandbox that cannot mount a private folder."""
    return git.own_dir, git.common_dir / "objects"


def folder_of(sandbox: Sandbox) -> Path:
    return Path(sandbox.folder, "git")


def outbox(sandbox: Sandbox) -> Path:
    """A folder for passing results out of the sandbox. It has the same path inside and outside."""
    return Path(sandbox.folder, "out").resolve()


def exporting(sandbox: Sandbox, known: str) -> str:
    """Shell commands that export the commits in `$tips` for `take_exported`, leaving out the history of `known`."""
    out = shlex.quote(str(outbox(sandbox)))
    listing = f"printf '%s\\n' $tips ^{known} | git pack-objects --quiet --revs --local --stdout"
    return f"{listing} >{out}/pack && echo $tips >{out}/tips"


def take_exported(sandbox: Sandbox, git: Git) -> list[str]:
    """Copy the exported commits into the real repository, and return those that were made in the sandbox."""
    out = outbox(sandbox)
    try:
        git.out("unpack-objects", "-q", stdin=(out / "pack").read_bytes())
        tips = (out / "tips").read_text(errors="replace").split()
        _take_lfs_files(folder_of(sandbox), git.common_dir)
    except OSError as error:
        raise Refusal(f"Cannot read the commits that were made in a sandbox: {error}") from error
    shutil.rmtree(out, ignore_errors=True)
    copied = folder_of(sandbox).with_name(_FIRST_REFS)
    old = set(copied.read_text(errors="replace").split()) if copied.exists() else set()
    return [commit for commit in map(git.resolve, sorted(set(tips) - old)) if commit]


def _take_lfs_files(private: Path, real: Path) -> None:
    """Commits hold only pointers to the files that Git LFS stored in the sandbox. Each is named by its SHA-256."""
    for path in private.glob("lfs/objects/*/*/*"):
        copy = real / path.relative_to(private)
        if not copy.exists() and path.is_file():
            with path.open("rb") as file:
                is_whole = hashlib.file_digest(file, "sha256").hexdigest() == path.name
            if is_whole:
                copy.parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copyfile(path, copy.with_suffix(".part"))).rename(copy)


def forced_files(sandbox: Sandbox, git: Git) -> list[str]:
    """The ignored files that were force-added in the sandbox. Only its index is read, which cannot run code."""
    index = folder_of(sandbox) / "worktrees" / git.own_dir.name / "index"
    if not index.is_file():
        return []
    ignored = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    inside = git.using(GIT_INDEX_FILE=str(index)).run(*ignored).stdout.split(b"\0")
    names = set(map(os.fsdecode, filter(None, inside))) - set(git.names(*ignored))
    return sorted(name for name in names if os.path.lexists(git.cwd / name))


def _git_mounts(sandbox: Sandbox, git: Git) -> Iterator[Mount]:
    if sandbox.tool is SandboxTool.MACOS:
        yield from map(Mount.writable, committable(git))
        return
    private, real = folder_of(sandbox), git.common_dir
    if not private.exists():
        _make(git, private)
    yield Mount("--ro-bind" if sandbox.read_only else "--bind", real, private)
    for number, objects in enumerate(_object_folders(git)):
        for name in ("objects", "lfs"):
            if (objects.parent / name).is_dir():
                yield Mount("--ro-bind", objects.parent / "shared" / name, objects.parent / name)
        # Git LFS needs an absolute path here. It is written at each start, because the repository may have moved.
        alternates = private.with_name(f"alternates-{number}")
        alternates.write_bytes(os.fsencode(objects.parent / "shared/objects\n"))
        yield Mount("--ro-bind", objects / "info/alternates", alternates)
    if (real / "objects/info/alternates").exists():
        listed = git.out("-c", "core.quotePath=false", "count-objects", "-v")
        yield from (Mount.read_only(Path(path)) for path in re.findall(r"(?m)^alternate: (/.*)", listed))
    # The `.git` file is read-only, or the sandbox could point loopdeck's git commands at a folder of its choice.
    yield Mount.read_only(git.cwd.resolve() / ".git")


def _object_folders(git: Git) -> Iterator[Path]:
    """The object folders of the repository and of the worktree's submodules."""
    yield git.common_dir / "objects"
    for parent, folders, files in os.walk(git.own_dir / "modules"):
        if "HEAD" in files and "objects" in folders:
            yield Path(parent, "objects")
            folders[:] = [name for name in folders if name == "modules"]


def _make(git: Git, private: Path) -> None:
    real, draft = git.common_dir, private.with_name("git.new")
    shutil.rmtree(draft, ignore_errors=True)
    (draft / "refs").mkdir(parents=True)
    for name in _COPIED:
        if (real / name).is_dir():
            samples = shutil.ignore_patterns("*.sample")
            # Copy the targets of links, since a relative link into the owner's checkout would otherwise lead into the
            # lane's.
            shutil.copytree(real / name, draft / name, ignore=samples, ignore_dangling_symlinks=True)
        elif (real / name).is_file():
            (draft / name).write_bytes(_SECRETS.sub(b"", (real / name).read_bytes()))
    with (draft / "config").open("a", encoding="utf-8") as config:
        # The signing key is hidden. What lands is committed and signed outside.
        config.write("\n[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n")
    # Take the refs from one listing, because copying their files would race with other writes.
    refs = git.run("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes")
    for copy in (draft / "packed-refs", private.with_name(_FIRST_REFS)):
        copy.write_bytes(refs.checked().stdout)
    borrowed = list(_object_folders(git))

    def left_out(folder: str, names: list[str]) -> list[str]:
        is_git = Path(folder, "objects") in borrowed
        return [name for name in names if name.endswith(".lock") or (is_git and name in ("objects", "lfs"))]

    shutil.copytree(git.own_dir, draft / git.own_dir.relative_to(real), symlinks=True, ignore=left_out)
    for objects in borrowed:
        own = draft / objects.relative_to(real)
        for folder in (own / "info", own.parent / "shared/objects", own.parent / "shared/lfs"):
            folder.mkdir(parents=True)
    draft.rename(private)
