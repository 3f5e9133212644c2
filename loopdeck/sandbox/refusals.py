"""What a sandbox has refused, and the setting that would allow it.

The proxy records refused hosts itself. The kernel does not report a refused write or connection, so those are read from
the command's output.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from loopdeck.model.sandbox import Opening, OpeningKind, Sandbox
from loopdeck.processes import UNREADABLE
from loopdeck.sandbox.bubblewrap import is_replaced
from loopdeck.sandbox.proxy import note

MAX_LISTED = 30
FIRST_PORT = 1024
"""Nothing in a sandbox has the right to listen on a lower port, so those cannot be forwarded."""
_READ_ONLY = re.compile(r"(?i)read-only file ?system|\bEROFS\b")
_NO_CONNECTION = re.compile(r"(?i)refused|(?:failed to|could ?n[o']t|can ?n?[o']t) connect|no such file")
_PORT = re.compile(r"(?:localhost|127\.0\.0\.1|::1\]?)['\")]*(?::|,? port[ =]|, )(\d{2,5})\b")
_PATH = re.compile(r"""(?<=["'`‘])/[^"'`’\n]+(?=["'`’])|(?<![\w./~"'`‘-])/[^\s"'`’:,;()]+""")
_SETTINGS = {OpeningKind.HOST: "hosts", OpeningKind.SERVICE: "services", OpeningKind.WRITABLE: "writable"}
_VERBS = {OpeningKind.HOST: "reaching", OpeningKind.SERVICE: "reaching port", OpeningKind.WRITABLE: "writing to"}


def paths_in(text: str) -> list[Path]:
    return [Path(found) for found in dict.fromkeys(_PATH.findall(text)) if "\0" not in found]


def in_output(output: str) -> list[Opening]:
    """The openings that would have prevented the errors in a command's output."""
    found: list[Opening] = []
    lines = [line[:1000] for line in output[-200_000:].split("\n")]
    for line in filter(_READ_ONLY.search, lines):
        # Take the line's last path, since a shell prints its own path first.
        found += [Opening(OpeningKind.WRITABLE, str(_openable(path))) for path in paths_in(line)[-1:]]
    unconnected = "\n".join(filter(_NO_CONNECTION.search, lines))
    if ports := {int(port) for port in _PORT.findall(unconnected)}:
        found += [Opening(OpeningKind.SERVICE, str(port)) for port in sorted(ports & set(listening()))]
    for path in paths_in(unconnected):
        with suppress(OSError):
            if is_replaced(path.resolve()) and path.is_socket():
                found.append(Opening(OpeningKind.WRITABLE, str(path)))
    return list(dict.fromkeys(found))[:MAX_LISTED]


def _openable(path: Path) -> Path:
    """The path or its nearest parent that exists, since only an existing path can be mounted."""
    for each in (path, *path.parents):
        with suppress(OSError):
            if each.exists():
                return each
    return path


def listening() -> list[int]:
    """The ports that are listening on this machine, which a sandbox could be given as services."""
    with suppress(*UNREADABLE):
        found = (each for each in psutil.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
        return sorted({each.laddr.port for each in found if each.laddr and each.laddr.port >= FIRST_PORT})
    return []


def record(sandbox: Sandbox, who: str, outputs: Sequence[str], commands: Sequence[str] = ()) -> None:
    found = [opening for output in outputs for opening in in_output(output)]
    # A host that the CLI tries by itself counts once the agent's own commands name it too.
    nobodys = (opening for opening, askers in recorded(Path(sandbox.log)).items() if "" in askers)
    found += [opening for opening in nobodys if any(opening.value in text for text in (*commands, *outputs))]
    for opening in dict.fromkeys(found):
        note(sandbox.log, opening.kind, opening.value, who)


def recorded(log: Path, *, refused: bool = True, start: int = 0) -> dict[Opening, list[str]]:
    """What was refused (or, with `refused=False`, allowed), and who asked for it. `start` is an offset in the log."""
    found: dict[Opening, dict[str, None]] = {}
    with suppress(OSError), log.open("rb") as file:
        file.seek(start)
        for line in file:
            with suppress(ValueError, KeyError):
                row = json.loads(line)
                if row["refused"] == refused:
                    found.setdefault(Opening(OpeningKind(row["kind"]), row["value"]), {})[row["who"]] = None
    return {opening: list(who) for opening, who in found.items()}


def setting_for(opening: Opening) -> str:
    value = opening.value if opening.kind is OpeningKind.SERVICE else json.dumps(opening.value, ensure_ascii=False)
    return f"[sandbox] {_SETTINGS[opening.kind]} = [{value}]"


def described(found: dict[Opening, list[str]]) -> Iterator[str]:
    refused = {opening: who for opening, askers in found.items() if (who := [*filter(None, askers)])}
    for opening, who in list(refused.items())[:MAX_LISTED]:
        names = ", ".join(who[:4]) + (f" and {len(who) - 4} more" if len(who) > 4 else "")
        kept = f"The sandbox kept {names} from {_VERBS[opening.kind]} {opening.value}."
        if opening.kind is OpeningKind.WRITABLE and Path.home().is_relative_to(opening.value):
            # Opening the whole of HOME would leave little of the sandbox.
            yield f"{kept} To allow it, make the file or folder that it needs, and list that in `[sandbox] writable`."
        else:
            yield f"{kept} `{setting_for(opening)}` in the settings would allow it."
    if len(refused) > MAX_LISTED:
        yield f"The sandbox refused {len(refused) - MAX_LISTED} more things."
