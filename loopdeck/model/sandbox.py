"""A loop's sandbox, and what the owner has opened in it."""

from __future__ import annotations

import re
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

from loopdeck.model.frozen import frozen

GATE_TMP_PREFIX = "gate-"
"""The start of the name of the temporary folder that each gate checkout has."""
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_HOST = re.compile(r"(\*|(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-f:]+\])\.?(?::(\d{1,5}))?")


class SandboxTool(StrEnum):
    BUBBLEWRAP = "bubblewrap"
    MACOS = "macos"
    """Each CLI's own sandbox for lanes, and `sandbox-exec` for commands."""


class Sandboxed(StrEnum):
    """What runs in a sandbox."""

    LANES = "lanes"
    SETUP = "setup"
    GATE = "gate"
    HOOKS = "hooks"


class OpeningKind(StrEnum):
    HOST = "host"
    SERVICE = "service"
    """A port on this machine's loopback."""
    WRITABLE = "writable"
    CREDENTIAL = "credential"
    """A file or variable that is otherwise hidden."""
    NETWORK = "network"
    """This machine's own network, with its ports."""
    OUTSIDE = "outside"
    """No sandbox at all."""


@frozen
class Opening:
    kind: OpeningKind
    value: str = ""
    only: Sandboxed | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, (self.kind, self.value, self.only and f"for {self.only}")))


@frozen
class Sandbox:
    tool: SandboxTool
    root: str
    """The owner's checkout."""
    state: str
    """The deck's state folder."""
    openings: tuple[Opening, ...] = ()
    log: str = ""
    """The file that records what was refused."""
    folder: str = ""
    """Holds the private /tmp and git folder of one worktree."""
    read_only: bool = False
    """The worktree is another agent's."""
    sign_ins: tuple[str, ...] = ()
    """The credential files of the providers' set-ups. They are hidden from all but the CLI that they belong to."""

    def around(self, what: Sandboxed, folder: Path) -> Sandbox | None:
        """With the openings that apply to `what`. None when that runs outside."""
        own = replace(self, openings=tuple(o for o in self.openings if o.only in (None, what)), folder=str(folder))
        return None if own.opened(OpeningKind.OUTSIDE) else own

    def opened(self, kind: OpeningKind) -> list[str]:
        return [opening.value for opening in self.openings if opening.kind is kind]

    def with_openings(self, *more: Opening) -> Sandbox:
        return replace(self, openings=tuple(dict.fromkeys((*self.openings, *more))))


@frozen
class CliNeeds:
    """What an agent CLI cannot work without."""

    urls: tuple[str, ...] = ()
    """Of its model and its sign-in. A bare host name will do."""
    credentials: tuple[str, ...] = ()
    """The hidden files and variables that it signs in with."""
    home: Path | None = None
    """Its own folder. The sandbox shows the settings in it, and keeps what is written there to itself."""
    scratch: tuple[str, ...] = ()
    """Globs of the entries of `home` that it makes anew when they are missing. They are not shown."""
    folders: tuple[Path, ...] = ()
    """Where it really writes, such as its conversations. They are made if they are missing."""
    files: tuple[Path, ...] = ()
    """The files that it really writes, such as its sign-in."""
    readable: tuple[Path, ...] = ()
    copied: tuple[Path, ...] = ()
    """Settings outside `home` that it rewrites as it runs. It gets a copy."""
    shared: tuple[str, ...] = ()
    """Globs of the entries of `home` that it locks or renames, so that it needs them in their real folder."""
    shared_variable: str = ""
    """Tells it where that folder is."""
    left_out: str = ""
    """A pattern of the secrets that the copies of the files in `home` do not get."""
    optional_hosts: tuple[str, ...] = ()
    """Those that it tries by itself, for news and statistics. They are refused, and the owner is not told of that."""
    other_homes: tuple[Path, ...] = ()
    """More folders of its own, each treated as `home` is. Nothing in them is `shared`."""


def read_opening(text: str) -> Opening:
    """Raises `ValueError` with what is wrong."""
    found = re.fullmatch(r"(?i)([a-z]+):?\s*(.*?)(?:\s*\bfor (lanes|setup|gate|hooks))?", text.strip())
    if not found or found[1].lower() not in tuple(OpeningKind):
        raise ValueError(f"{text[:60]!r} must begin with one of: {', '.join(OpeningKind)}")
    kind, value = OpeningKind(found[1].lower()), found[2].strip("`")
    only = Sandboxed(found[3].lower()) if found[3] else None
    if kind in (OpeningKind.NETWORK, OpeningKind.OUTSIDE):
        if value or not only:
            raise ValueError(f"write `{kind} for` and one of: {', '.join(Sandboxed)}")
    elif not value:
        raise ValueError(f"`{kind}` needs a value")
    elif kind is OpeningKind.HOST:
        value = read_host(value)
    elif kind is OpeningKind.SERVICE:
        value = str(read_service(value))
    return Opening(kind, value, only)


def split_host(text: str) -> tuple[str, int | None]:
    """The host and port of a name or a URL. Raises `ValueError` if it has none."""
    bare = re.sub(r"^[a-z][a-z+]*://(?:[^/@]*@)?", "", text.strip().lower()).partition("/")[0]
    found = _HOST.fullmatch(bare)
    if not found or not 0 < int(found[2] or 1) < 65536:
        raise ValueError(f"{text[:60]!r} is no host. Write it as example.com, *.example.com or example.com:8443")
    return found[1], int(found[2]) if found[2] else None


def read_host(text: str) -> str:
    host, port = split_host(text)
    if host in LOOPBACK and not port:
        raise ValueError(f"{host} is the sandbox's own. To reach a port of this machine, name it as a service")
    return f"{host}:{port}" if port else host


def read_service(text: str | int) -> int:
    found = re.fullmatch(r"(?:(?:localhost|127\.0\.0\.1|\[::1\])?:)?(\d{1,5})", str(text).strip().lower())
    if not found or not 0 < int(found[1]) < 65536:
        raise ValueError(f"{str(text)[:60]!r} is no port of this machine. Write it as 5432; other machines are hosts")
    return int(found[1])
