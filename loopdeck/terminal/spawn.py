"""Starting a program on a new PTY."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import struct
import sys
import termios
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from ptyprocess import PtyProcess

from loopdeck.model.errors import Refusal

# With this flag, Backspace erases a whole UTF-8 character and not one byte. Python names it only from 3.13.
IUTF8 = 0x4000
MAX_SIZE = 0xFFFF
UNKNOWN_SIZE = 80, 24
"""macOS neither tells nor sets the size of a PTY that no program has open."""


def get_size(fd: int) -> tuple[int, int]:
    try:
        rows, cols, _, _ = struct.unpack("4H", fcntl.ioctl(fd, termios.TIOCGWINSZ, bytes(8)))
    except OSError:
        return UNKNOWN_SIZE
    return (cols, rows) if cols and rows else UNKNOWN_SIZE


def set_size(fd: int, cols: int, rows: int) -> None:
    with suppress(OSError):
        fcntl.ioctl(fd, termios.TIOCSWINSZ, struct.pack("4H", rows, cols, 0, 0))


def spawn_on_pty(
    argv: Sequence[str],
    *,
    cwd: str,
    env: Mapping[str, str],
    cols: int,
    rows: int,
    pass_fds: Sequence[int] = (),
    prepare: Callable[[], None] = lambda: None,
) -> tuple[int, int]:
    """Returns the pid, which the caller must reap, and the non-blocking PTY master, which the caller must close."""
    program = _find_program(argv, cwd, env)
    if not (0 < cols <= MAX_SIZE and 0 < rows <= MAX_SIZE):
        raise Refusal(f"Cannot start {argv[0]}: {cols}x{rows} is not a terminal size.")
    forked: list[tuple[int, int]] = []

    class UnownedPtyProcess(PtyProcess):  # type: ignore[misc]
        """`PtyProcess` itself kills its child when it is garbage-collected, and hides the pid when the start fails."""

        def __init__(self, pid: int, fd: int) -> None:
            self.pid, self.fd, self.closed = pid, fd, True
            forked.append((pid, fd))

    def in_child() -> None:
        _reset_signals()
        modes = termios.tcgetattr(0)
        modes[0] |= IUTF8
        termios.tcsetattr(0, termios.TCSANOW, modes)
        os.chdir(cwd)
        prepare()

    parent = os.getpid()
    try:
        UnownedPtyProcess.spawn(
            [program, *argv[1:]],
            env={**env, "PWD": os.path.abspath(cwd)},
            dimensions=(rows, cols),
            pass_fds=pass_fds,
            preexec_fn=in_child,
        )
    except Exception as error:
        for pid, fd in forked:
            os.close(fd)
            os.waitpid(pid, 0)
        reason = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else error
        raise Refusal(f"Cannot start {argv[0]} in {cwd}: {reason}.") from error
    finally:
        # ptyprocess lets some errors escape in the child, which would then keep running as a copy of this process.
        if os.getpid() != parent:
            os._exit(os.EX_OSERR)
    pid, fd = forked[0]
    os.set_inheritable(fd, False)
    os.set_blocking(fd, False)
    return pid, fd


def _find_program(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> str:
    if not argv or not argv[0]:
        raise Refusal("Cannot start an empty command. Name a program.")
    name = argv[0]
    if any("\0" in text for text in (*argv, cwd, *env, *env.values())) or any(not k or "=" in k for k in env):
        raise Refusal(f"Cannot start {name!r}: an argument or variable holds a NUL byte or has a bad name.")
    try:
        os.fsencode("".join((*argv, cwd, *env, *env.values())))
    except UnicodeEncodeError as error:
        encoding = sys.getfilesystemencoding()
        raise Refusal(f"Cannot start {name!r}: an argument or variable is not valid {encoding}.") from error
    if not os.path.isdir(cwd):
        raise Refusal(f"Cannot start {name}: the folder {cwd} does not exist.")
    # Search as the child would: along its own PATH, from its own folder.
    path = os.pathsep.join(os.path.join(cwd, folder) for folder in os.get_exec_path(env))
    program = shutil.which(os.path.join(cwd, name) if os.sep in name else name, path=path)
    if program is None:
        raise Refusal(f"Cannot start {name}: no such program, or it is not executable. Check the name and PATH.")
    return os.path.abspath(program)


def _reset_signals() -> None:
    """Reset all signals, because ignored and blocked ones survive exec, such as those set by `nohup` or Python."""
    signal.set_wakeup_fd(-1)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
