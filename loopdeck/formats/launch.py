"""The launch file, and how a model that is the root ends its turns."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from loopdeck.formats.layout import closeout_path, run_dir
from loopdeck.formats.names import TIME, read_time
from loopdeck.formats.standing import parse_pinned, write_pinned
from loopdeck.model.charter import Charter
from loopdeck.model.runfiles import LaunchFile, RootTurnEnding
from loopdeck.text_file import FileFault, read_document, split_lines


def render_launch(charter: Charter, root: Path) -> str:
    path = Path(charter.path)
    lines = [
        f"cmd: {shlex.join(['loopdeck', 'run', charter.path])}",
        f"You are the root. Your charter is {path}.",
        f"The lane rules are {run_dir(root, charter.number) / 'LANE.md'}.",
        f"Finish with {closeout_path(path)}.",
        f"Standing: {write_pinned(charter.standing_path, charter.standing_sha256)}",
    ]
    return "\n".join(lines) + "\n"


def _paths(message: str, kind: str, root: Path) -> dict[str, tuple[str, int]]:
    """The `codex/` paths of one kind in a message, by file name. Only this repository's own path may contain spaces."""
    before = rf"(?:{re.escape(str(root))}/|(?<![^\s`'\"(<])(?:[/~][^\s`'\"]*/|\./|))"
    found = re.finditer(rf"{before}codex/({kind}-[\w.-]+-loop(\d{{1,9}})\.md)", message)
    return {match[1]: (match[0], int(match[2])) for match in found}


def read_launch(path: Path) -> LaunchFile:
    first, *rest = split_lines(read_document(path).text.strip())
    command = re.match(r"cmd\s*:\s*(\S.*)", first, re.I)
    message = "\n".join(rest).strip()
    root = path.absolute().parent.parent
    closeouts = _paths(message, "closeout", root)
    if not command:
        raise FileFault("a launch file begins with `cmd: <the command that starts the root>`.", 1).refusal(path)
    if "you are the root" not in message.lower():
        raise FileFault("its message must say `You are the root`.").refusal(path)
    if len(closeouts) != 1:
        raise FileFault(f"it must name one codex/closeout-<name>-loop<N>.md, not {len(closeouts)}.").refusal(path)
    [(closeout, number)] = closeouts.values()
    standing = re.search(r"(?im)^standing:(.*)", message)
    pinned = (standing and parse_pinned(standing[1])) or ("", "")
    return LaunchFile(
        command=command[1].strip(),
        message=message,
        number=number,
        closeout=closeout,
        charter=next((name for name, own in _paths(message, "charter", root).values() if own == number), ""),
        standing_path=pinned[0],
        standing_sha256=pinned[1],
    )


def contract_in(message: str) -> str:
    """The path of the root's contract, as the message spells it; empty if it names none."""
    path = r"[^\s`'\"(<]*"
    called = rf"(?i)\bcontract(?: file)?(?: is| at| in|:)* [`'\"]?({path}\.(?:md|txt))\b"
    found = re.search(called, message) or re.search(rf"(?i)({path}contract[\w.-]*\.md)\b", message)
    return found[1] if found else ""


def parse_ending(reply: str) -> RootTurnEnding | None:
    last = split_lines(reply.strip())[-1].replace("**", "").lstrip("*_`>-+•\"' ").rstrip("*_`.!\"' ")
    if paused := re.fullmatch(r"PAUSED:\s*(\S.*)", last):
        return RootTurnEnding("paused", paused[1])
    waiting = re.fullmatch(rf"WAITING:\s*(\S.*) until `?({TIME.pattern})", last)
    until = read_time(waiting[2]) if waiting else None
    return RootTurnEnding("waiting", waiting[1], until) if waiting and until is not None else None
