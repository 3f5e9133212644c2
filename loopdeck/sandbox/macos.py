"""The sandbox of gates and hooks on macOS. It follows Apple's profile language, and has never been run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from loopdeck.model.sandbox import GATE_TMP_PREFIX, Sandbox
from loopdeck.sandbox.credentials import home_of
from loopdeck.sandbox.exposure import Exposure

PROGRAM = "/usr/bin/sandbox-exec"
TEMPORARY = tuple(map(Path, ("/private/tmp", "/private/var/tmp", "/private/var/folders")))
"""Apple's `mktemp`, `xcrun` and /bin/sh write here, whatever TMPDIR says."""


def wrapper(
    sandbox: Sandbox, cwd: Path, env: Mapping[str, str], exposed: Exposure, git: Sequence[Path]
) -> tuple[list[str], dict[str, str | None]]:
    """The arguments, and changes to the environment. `git` are the folders that a commit in `cwd` writes."""
    # A gate's TMPDIR is its own, and short enough for a socket's path, which one in the state folder would not be.
    given = Path(env.get("TMPDIR") or "/")
    tmp = given if given.name.startswith(GATE_TMP_PREFIX) else Path(sandbox.folder, "tmp")
    tmp.mkdir(parents=True, exist_ok=True)
    writable = _paths((cwd, tmp, exposed.cache, Path("/dev"), *git, *exposed.writable))
    owners = _paths((home_of(env), Path(sandbox.root), Path(sandbox.state)))
    # A later rule wins over an earlier one.
    rules = ["(version 1)", "(allow default)", "(deny file-write*)", f"(allow file-write* {_paths(TEMPORARY)})"]
    rules += [f"(deny file-write* {owners})", f"(allow file-write* {writable})"]
    if exposed.hidden:
        rules.append(f"(deny file-read-data {_paths(exposed.hidden)})")
    if not exposed.network:
        rules += ["(deny network-outbound)", '(allow network-outbound (remote ip "localhost:*"))']
        rules.append(f"(allow network-outbound {writable})")
    return [PROGRAM, "-p", "\n".join(rules)], {"TMPDIR": str(tmp), "XDG_CACHE_HOME": str(exposed.cache / "xdg")}


def _paths(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(path.resolve()), ensure_ascii=False)})" for path in paths)
