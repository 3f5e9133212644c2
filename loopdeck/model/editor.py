"""The command line that opens the owner's editor."""

from __future__ import annotations

import os
from collections.abc import Mapping

OPEN_NO_FOLDER = ("nano", "pico", "micro", "editor")
TAKE_A_LINE = (*OPEN_NO_FOLDER, "vi", "vim", "nvim", "emacs", "emacsclient", "kak", "hx")


def editor_of(env: Mapping[str, str]) -> str:
    return env.get("VISUAL", "").strip() or env.get("EDITOR", "").strip() or "vi"


def editor_command(env: Mapping[str, str], file: str = "", line: int = 0) -> tuple[str, ...]:
    """For `file`, or else for the folder that it runs in."""
    editor = editor_of(env)
    program = os.path.basename(editor.split()[0])
    if file:
        # Without the folder in front, a name such as `+x` or `-c` would be an option.
        arguments = [*([f"+{line}"] if line and program in TAKE_A_LINE else []), os.path.join(".", file)]
    else:
        arguments = [] if program in OPEN_NO_FOLDER else ["."]
    # Through a shell, as git does it, because the variable may hold arguments.
    return ("sh", "-c", f'{editor} "$@"', "sh", *arguments)
