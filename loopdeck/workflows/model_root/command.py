"""A launch file's `cmd:` as one provider's agent, so that its state is known and typing to it is safe. This blocks."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from loopdeck.model.agent import AgentSpec
from loopdeck.model.errors import Refusal
from loopdeck.providers import registry

EXPAND_TIMEOUT_S = 10
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_CD = re.compile(r"""cd\s+((?:"[^"]*"|'[^']*'|[^\s"'&;|])+)\s*(?:&&|;)\s*(.*)""")


def root_spec(name: str, command: str, harness: str, root: Path, env: Mapping[str, str]) -> AgentSpec:
    """`harness` is the charter's, for a wrapper script whose name does not tell which CLI it starts."""
    cwd = root
    if moves := _CD.fullmatch(command):
        cwd, command = root.joinpath(*_words(moves[1], root, env)), moves[2]
        if not cwd.is_dir():
            raise Refusal(f"The launch file's `cmd:` changes to {cwd}, which is not a folder here. Correct it.")
    words = _words(command, cwd, env)
    changes: dict[str, str | None] = {}
    while words and (words[0] in ("env", "exec") or _ASSIGNMENT.fullmatch(words[0])):
        if found := _ASSIGNMENT.fullmatch(words.pop(0)):
            changes[found[1]] = os.path.expanduser(found[2])
    if words and Path(words[0]).name == "loopdeck":
        raise Refusal(
            f"This launch file starts loopdeck's own root, not a model. Run `{command}`, "
            "or put your agent's command after `cmd:`."
        )
    place, provider = _provider(words, harness)
    program = str(cwd / words[place]) if "/" in words[place] else words[place]
    own, through = (program, *words[place + 1 :]), tuple(words[:place])
    return AgentSpec(name, provider, str(cwd), command=own, through=through, env=changes)


def _words(text: str, cwd: Path, env: Mapping[str, str]) -> list[str]:
    """The shell splits and expands it, as if the owner had pasted it."""
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "", text)
    if operator := re.search(r"""[|&;<>()'"]""", unquoted):
        raise Refusal(
            f"The launch file's `cmd:` must be one command, and has an unquoted {operator[0]}. "
            'Put it in a script that ends in `exec <the agent> "$@"`, and name that.'
        )
    script = ["/bin/sh", "-c", f"printf '%s\\0' {text}"]
    try:
        done = subprocess.run(
            script,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=EXPAND_TIMEOUT_S,
            check=True,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        raise Refusal(f"The shell cannot read the launch file's `cmd:`: {text}") from None
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _provider(words: Sequence[str], harness: str) -> tuple[int, str]:
    """Which word is the CLI, and whose it is. Words before it, such as `caffeinate -i`, wrap it."""
    known = registry.names()
    for place, word in enumerate(words):
        is_value = place > 0 and words[place - 1].startswith("--")
        if not is_value and (name := Path(word).name) in known:
            return place, name
        if place == 0 and (name := _named_in(Path(word).name, known)):
            return 0, name
    if any(words[:1]) and (name := _named_in(harness, known)):
        return 0, name
    raise Refusal(
        f"`{shlex.join(words)}` starts no agent that loopdeck knows ({', '.join(known)}). "
        "If it is a script that does, name that agent as `harness:` in the charter."
    )


def _named_in(text: str, known: Sequence[str]) -> str:
    return next((part for part in re.split(r"[^a-z]+", text.lower()) if part in known), "")
