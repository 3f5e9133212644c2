"""The sandbox of gates and hooks on macOS. It follows Apple's profile language, and has never been run."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from loopdeck.model.sandbox import Sandbox
from loopdeck.sandbox.exposure import Exposure

PROGRAM = "/usr/bin/sandbox-exec"


def wrapper(
    sandbox: Sandbox, cwd: Path, exposed: Exposure, git: Sequence[Path]
) -> tuple[list[str], dict[str, str | None]]:
    """The arguments, and changes to the environment. `git` are the folders that a commit in `cwd` writes."""
    tmp = Path(sandbox.folder, "tmp")
    tmp.mkdir(parents=True, exist_ok=True)
    writable = _paths((cwd, tmp, exposed.cache, Path("/dev"), *git, *exposed.writable))
    # A later rule wins over an earlier one.
    rules = ["(version 1)", "(allow default)", "(deny file-write*)", f"(allow file-write* {writable})"]
    if exposed.hidden:
        rules.append(f"(deny file-read-data {_paths(exposed.hidden)})")
    if not exposed.network:
        rules += ["(deny network-outbound)", '(allow network-outbound (remote ip "localhost:*"))']
        rules.append(f"(allow network-outbound {writable})")
    return [PROGRAM, "-p", "\n".join(rules)], {"TMPDIR": str(tmp), "XDG_CACHE_HOME": str(exposed.cache / "xdg")}


def _paths(paths: Iterable[Path]) -> str:
    return " ".join(f"(subpath {json.dumps(str(path.resolve()), ensure_ascii=False)})" for path in paths)
