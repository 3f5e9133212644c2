"""Where a deck keeps its files. Every command imports this, so it stays light and starts no process."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen

# The longest socket path that every supported system accepts (`sun_path` without its terminator).
MAX_SOCKET_PATH = 103
_MARK = ".git/loopdeck-deck"


def _xdg(variable: str, default: str) -> Path:
    # XDG paths on macOS too, since that is where terminal users expect them.
    value = os.environ.get(variable, "")
    return (Path(value) if os.path.isabs(value) else Path.home() / default) / "loopdeck"


def config_home() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_home() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def find_root(start: Path) -> Path:
    """The main checkout of the repository that holds `start`, also from a linked worktree; else `start` itself."""
    start = start.resolve()
    for folder in (start, *start.parents):
        dot_git = folder / ".git"
        if (dot_git / "HEAD").is_file():
            return folder
        if dot_git.is_file():
            return _main_checkout(dot_git) or folder
    return start


def _main_checkout(link: Path) -> Path | None:
    try:
        git_dir = link.parent / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
        common = (git_dir / os.fsdecode((git_dir / "commondir").read_bytes()).strip()).resolve()
        if common.name == ".git":
            return common.parent
        # A submodule keeps its git folder elsewhere, and names its checkout there.
        named = re.search(r"(?m)^\s*worktree\s*=\s*(.+)$", os.fsdecode((common / "config").read_bytes()))
    except OSError:
        return None
    return (common / named[1].strip().strip('"')).resolve() if named else None


def make_private(folder: Path) -> None:
    """Create a folder that only this user can enter, or make sure that it is one."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        found = folder.stat()
        if found.st_uid != os.getuid():
            raise Refusal(f"{folder} belongs to another user. Remove it, or point XDG_STATE_HOME elsewhere.")
        if stat.S_IMODE(found.st_mode) != 0o700:
            folder.chmod(0o700)
    except OSError as error:
        raise Refusal(f"Cannot use {folder}: {error.strerror}. Fix that, or point XDG_STATE_HOME elsewhere.") from error


def _mark(root: Path) -> tuple[str, Path | None]:
    """The id of the repository's deck, and the path at which that last saw it."""
    try:
        id, _, last = os.fsdecode((root / _MARK).read_bytes()).partition("\n")
    except OSError:
        return "", None
    return (id, Path(last)) if last and re.fullmatch(r"[A-Za-z0-9-]+", id) else ("", None)


def _new_id(root: Path) -> str:
    name, seed = re.sub(r"[^A-Za-z0-9]+", "-", root.name).strip("-")[:20], os.fsencode(root)
    while True:
        id = f"{name}-{hashlib.sha256(seed).hexdigest()[:10]}"
        try:
            holder = Path(os.fsdecode((state_home() / "decks" / id / "root").read_bytes()))
        except OSError:
            return id
        if holder == root or _mark(holder)[0] != id:
            return id
        # That deck has moved away with the repository that was here before.
        seed += b"/"


@frozen
class DeckPaths:
    root: Path
    id: str
    state: Path

    @classmethod
    def find(cls, start: Path) -> DeckPaths:
        root = find_root(start)
        id, last = _mark(root)
        # A repository that has been moved keeps its deck. A copy of one, whose original is still there, does not.
        if not (id and (last == root or (last and _mark(last)[0] != id))):
            id = _new_id(root)
        return cls(root, id, state_home() / "decks" / id)

    def create(self) -> None:
        for folder in (self.state.parent.parent, self.state, self.sockets):
            make_private(folder)
        if self.last_root() is None:
            self.mark_root()

    def last_root(self) -> Path | None:
        """Where the repository was when this deck last started."""
        id, root = _mark(self.root)
        return root if id == self.id else None

    def mark_root(self) -> None:
        """Record in the repository and in the deck's folder that they belong together."""
        if self.last_root() != self.root and (self.root / ".git").is_dir():
            # Without the marks the deck is found by its path, so a read-only repository is no trouble.
            with suppress(OSError):
                (self.state / "root").write_bytes(os.fsencode(self.root))
                (self.root / _MARK).write_bytes(os.fsencode(f"{self.id}\n{self.root}"))

    @property
    def worktrees(self) -> Path:
        """Not in the state folder, which people delete: a worktree may hold the only copy of some work."""
        return _xdg("XDG_DATA_HOME", ".local/share") / "worktrees" / self.id

    @property
    def sockets(self) -> Path:
        if len(os.fsencode(self.state / "control.sock")) <= MAX_SOCKET_PATH:
            return self.state
        # Not TMPDIR, which differs between logins, because every terminal has to find the same deck.
        digest = hashlib.sha256(os.fsencode(self.state)).hexdigest()[:16]
        return Path(f"/tmp/loopdeck-{os.getuid()}-{digest}")

    @property
    def control_socket(self) -> Path:
        return self.sockets / "control.sock"

    @property
    def keeper_socket(self) -> Path:
        return self.sockets / "keeper.sock"

    @property
    def lock(self) -> Path:
        return self.state / "deck.lock"

    @property
    def database(self) -> Path:
        return self.state / "deck.db"

    @property
    def log(self) -> Path:
        return self.state / "deck.log"

    @property
    def demo_mark(self) -> Path:
        """A file that marks the demo's deck, which is stopped when its owner detaches."""
        return self.state / "demo"

    def agent_folder(self, name: str) -> Path:
        return self.state / "agents" / name


def recorded_decks() -> Iterator[DeckPaths]:
    """Every deck that this user has opened. The `root` of one that has not recorded it is `.`."""
    for state in state_home().glob("decks/*/"):
        root = ""
        with suppress(OSError):
            root = os.fsdecode((state / "root").read_bytes())
        yield DeckPaths(Path(root), state.name, state)
