"""The sandbox on Linux: the whole machine read-only, with mounts on top for what may be written and what is hidden."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import loopdeck
from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import CliNeeds, Sandbox
from loopdeck.sandbox import caches, credentials
from loopdeck.sandbox.exposure import Exposure

ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
REPLACED = (Path("/tmp"), Path("/run"))
"""Replaced by empty folders, because most sockets are here and a read-only mount does not block connecting."""
TEMPORARY = Path("/tmp/sandbox")
"""The sandbox's TMPDIR. Not /tmp itself, because Codex makes no helper programs if its folder is under TMPDIR."""
SHARED = Path("/run/loopdeck/shared")
MAX_COPY_BYTES = 1_000_000

Argument = str | dict[str, str]
"""An argument for bwrap. A dictionary names a file to copy, which the launcher turns into a descriptor."""


@frozen
class Mount:
    option: str
    at: Path
    source: Argument | Path = ""

    @classmethod
    def writable(cls, path: Path) -> Mount:
        return cls("--bind-try", path, path)

    @classmethod
    def read_only(cls, path: Path) -> Mount:
        return cls("--ro-bind-try", path, path)

    @classmethod
    def copy(cls, option: str, path: Path, without: str = "") -> Mount:
        return cls(option, path, {"copy": str(path), "without": without})


def wrapper(
    sandbox: Sandbox, cwd: Path, env: Mapping[str, str], exposed: Exposure, cli: CliNeeds | None, more: Sequence[Mount]
) -> tuple[list[Argument], dict[str, str | None]]:
    """bwrap's arguments, and changes to the environment."""
    own, cache = list(_of_cli(cli)) if cli else [], _xdg_cache(env)
    mounts = [
        *_machine(sandbox, env),
        *_caches(cache, exposed.cache),
        *map(Mount.writable, exposed.writable),
        *map(Mount.read_only, exposed.shown),
        *(_hiding(path, env) for path in exposed.hidden if not _is_the_clis(path, cli)),
        *own,
        Mount("--ro-bind" if sandbox.read_only else "--bind", cwd, cwd),
        *more,
    ]
    arguments: list[Argument] = ["bwrap", *ISOLATION, *(() if exposed.network else ("--unshare-net",))]
    # A mount hides earlier mounts below it, so parent folders go first.
    for mount in sorted(mounts, key=lambda mount: len(mount.at.parts)):
        source = str(mount.source) if isinstance(mount.source, Path) else mount.source
        arguments += [mount.option, *([source] if source else []), str(mount.at)]
    changes: dict[str, str | None] = {"TMPDIR": str(TEMPORARY), "TMP": None, "TEMP": None}
    if cli and cli.shared_variable:
        changes[cli.shared_variable] = str(SHARED)
    if not cache:
        changes["XDG_CACHE_HOME"] = str(exposed.cache / "xdg")
    return [*arguments, "--chdir", str(cwd), "--"], changes


def is_replaced(path: Path) -> bool:
    return any(path.is_relative_to(folder) and path != folder for folder in REPLACED)


def _machine(sandbox: Sandbox, env: Mapping[str, str]) -> Iterator[Mount]:
    tmp = Path(sandbox.folder, "tmp")
    (tmp / TEMPORARY.name).mkdir(parents=True, exist_ok=True)
    yield Mount("--bind", Path("/tmp"), tmp)
    yield Mount("--tmpfs", Path("/run"))
    if is_replaced(runtime := Path(env.get("XDG_RUNTIME_DIR", "/"))):
        yield Mount("--dir", runtime)
    for folder in (credentials.home_of(env), Path(sandbox.root)):
        if folder.resolve() not in (Path("/"), *REPLACED):
            yield Mount.read_only(folder.resolve())
    # Mount back the programs and the target of /etc/resolv.conf, which may be in the replaced folders.
    needed = [*os.get_exec_path(env), sys.prefix, sys.base_prefix, *loopdeck.__path__]
    needed += [os.path.realpath("/etc/resolv.conf"), "/run/current-system"]
    for path in dict.fromkeys(map(Path, needed)):
        if is_replaced(path) and not any(path.is_relative_to(each) for each in (sandbox.root, env.get("HOME", "/-"))):
            yield Mount.read_only(path.parent if (path.parent / "pyvenv.cfg").exists() else path)
    # Hide the state folder, which holds every deck's sockets and database.
    yield Mount("--tmpfs", Path(sandbox.state).parent.parent.resolve())


def _xdg_cache(env: Mapping[str, str]) -> Path | None:
    folder = caches.xdg_cache(env)
    return folder.resolve() if folder.is_dir() else None


def _caches(owners: Path | None, cache: Path) -> Iterator[Mount]:
    (cache / "xdg").mkdir(parents=True, exist_ok=True)
    yield Mount.writable(cache.resolve())
    if owners:
        yield Mount("--bind", owners, cache / "xdg")
        for entry in owners.iterdir():
            if entry.name not in caches.IN_XDG_CACHE and entry.is_dir():
                yield Mount.read_only(entry)
        # `uvx` runs loopdeck from uv's cache, and the sandbox starts with loopdeck's own Python.
        own = dict.fromkeys(Path(path).resolve() for path in (sys.prefix, sys.base_prefix, *loopdeck.__path__))
        yield from (Mount.read_only(path) for path in own if path.is_relative_to(owners))


def _hiding(path: Path, env: Mapping[str, str]) -> Mount:
    if path.is_dir():
        return Mount("--tmpfs", path)
    if secret_lines := credentials.secret_lines(path, env):
        return Mount.copy("--ro-bind-data", path, secret_lines)
    return Mount("--ro-bind-data", path, {"copy": os.devnull, "without": ""})


def _is_the_clis(path: Path, cli: CliNeeds | None) -> bool:
    own = (cli.home, *cli.other_homes, *cli.files, *cli.copied) if cli else ()
    return any(each and path.is_relative_to(each.resolve()) for each in own)


def _of_cli(cli: CliNeeds) -> Iterator[Mount]:
    """Mounts that give a CLI a writable copy of its folder.

    It cannot start in a read-only one, and a hook that a lane wrote to the real one would run in the owner's sessions.
    """
    for folder in cli.folders:
        folder.mkdir(parents=True, exist_ok=True)
    real = [path.resolve() for path in (*cli.folders, *cli.files) if path.exists()]
    if cli.home:
        yield from _copy_of(cli.home, cli, real)
    for folder in cli.other_homes:
        yield from _copy_of(folder, replace(cli, shared=(), shared_variable=""), real)
    yield from (Mount.read_only(path.resolve()) for path in cli.readable)
    yield from map(Mount.writable, real)
    yield from (Mount.copy("--bind-data", path.resolve()) for path in cli.copied if path.is_file())


def _copy_of(folder: Path, cli: CliNeeds, real: Sequence[Path]) -> Iterator[Mount]:
    folder.mkdir(parents=True, exist_ok=True)
    home = folder.resolve()
    yield Mount("--tmpfs", home)
    if cli.shared_variable:
        yield Mount("--bind", SHARED, home)
    for entry in home.iterdir():
        is_shared = _matches(entry, cli.shared)
        if entry.is_symlink():
            yield Mount("--symlink", entry, os.readlink(entry))
            continue
        if cli.shared_variable and not is_shared:
            yield Mount("--ro-bind-try", SHARED / entry.name, entry)
        if not (is_shared or entry in real or _matches(entry, cli.scratch)):
            yield Mount.copy("--file", entry, cli.left_out) if _is_small_data(entry) else Mount.read_only(entry)


def _matches(entry: Path, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(entry.name, glob) for glob in globs)


def _is_small_data(path: Path) -> bool:
    with suppress(OSError):
        return path.is_file() and path.stat().st_size < MAX_COPY_BYTES and not os.access(path, os.X_OK)
    return False
