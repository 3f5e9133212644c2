"""The process that starts one sandbox, serves its network and ends with it: `main(PLAN, COMMAND…)`.

It runs apart from the app, so an agent can still reach its model while the app restarts. It starts for every gate, so
it imports only the standard library.
"""

from __future__ import annotations

import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from typing import Any

from loopdeck.sandbox.proxy import Proxy

NOT_STARTED = 125
NOT_STARTED_WORDS = "loopdeck: the sandbox did not start."
MAX_PORTS = 120
"""Each forwarded port takes two descriptors, and Linux passes at most 253 in one message."""
MACOS_OPEN_MAX = 10_240
"""macOS refuses a higher limit of open files, although it calls the hard limit unlimited."""

_ENDING = (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM)
# Runs inside the sandbox, since only a process there can listen on its loopback, and passes the sockets out.
_ENTER = """\
import os, sys, _signal, _socket
link, ports, command = _socket.socket(fileno=int(sys.argv[1])), sys.argv[2].split(), sys.argv[3:]
listeners = []
for port in map(int, ports):
    for family, address in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1"))[: 2 if port else 1]:
        try:
            listener = _socket.socket(family)
            listener.bind((address, port))
        except OSError as error:
            if family == _socket.AF_INET:
                fix = " A service's port must be 1024 or above. Move it, or open `network`." if port < 1024 else ""
                sys.exit(f"Cannot listen on port {port} in the sandbox: {error.strerror}.{fix}")
        else:
            listener.listen(512)
            listeners.append(listener)
if ports:
    proxy = f"http://127.0.0.1:{listeners[-1].getsockname()[1]}"
    os.environ.update(dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy))
    os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), "localhost,127.0.0.1,0.0.0.0,::1"))
    os.environ["NODE_USE_ENV_PROXY"] = "1"
    java = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={proxy.split(':')[2]}" for s in ("http", "https"))
    for name in ("GRADLE_OPTS", "MAVEN_OPTS", "SBT_OPTS"):
        os.environ[name] = f"{os.environ.get(name, '')} {java} -Daether.connector.http.useSystemProperties=true"
numbers = b"".join(each.fileno().to_bytes(4, sys.byteorder) for each in listeners)
link.sendmsg([b"!"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)] if numbers else [])
link.close()
for name in ("HUP", "INT", "QUIT", "TERM", "PIPE", "XFSZ"):
    _signal.signal(getattr(_signal, "SIG" + name), _signal.SIG_DFL)
try:
    os.execvp(command[0], command)
except OSError as error:
    print(f"{command[0]}: {error.strerror}", file=sys.stderr)
    sys.exit(127)
"""


def main(plan_text: str, *command: str) -> int:
    plan = json.loads(plan_text)
    # bwrap inherits these ignored signals. If a signal ended it, everything inside would be killed without saving.
    for number in _ENDING:
        signal.signal(number, signal.SIG_IGN)
    ours, theirs = socket.socketpair()
    ports = " ".join(map(str, [*plan["services"], 0])) if plan["proxy"] else ""
    try:
        descriptors = [theirs.fileno()]
        wrapper = [_as_argument(part, descriptors) for part in plan["wrapper"]]
        enter = [sys.executable, "-I", "-S", "-c", _ENTER, str(theirs.fileno()), ports]
        child = subprocess.Popen([*wrapper, *enter, *command], pass_fds=descriptors)
    except OSError as error:
        print(f"{error}\n{NOT_STARTED_WORDS}", file=sys.stderr)
        return NOT_STARTED
    theirs.close()
    for descriptor in descriptors[1:]:
        os.close(descriptor)
    signal.signal(signal.SIGHUP, _hang_up)
    entered, numbers, _, _ = socket.recv_fds(ours, 1, 2 * MAX_PORTS + 1)
    if numbers:
        _serve(plan, [socket.socket(fileno=number) for number in numbers])
    status = child.wait()
    if not entered:
        print(NOT_STARTED_WORDS, file=sys.stderr)
        return NOT_STARTED
    return status if status >= 0 else 128 - status


def _as_argument(part: str | dict[str, str], descriptors: list[int]) -> str:
    """Pass a file's copy to bwrap as an in-memory descriptor, so that its secrets are never written to disk."""
    if isinstance(part, str):
        return part
    data = b""
    with suppress(OSError), open(part["copy"], "rb") as file:
        data = file.read()
    descriptor = _file_in_memory()
    with open(descriptor, "wb", closefd=False) as memory:
        memory.write(re.sub(part["without"].encode(), b"", data) if part["without"] else data)
    os.lseek(descriptor, 0, os.SEEK_SET)
    descriptors.append(descriptor)
    return str(descriptor)


def _file_in_memory() -> int:
    if hasattr(os, "memfd_create"):
        return int(os.memfd_create("copy"))
    # A Python that was built for old systems, as conda's is, lacks that call.
    return os.open("/dev/shm", getattr(os, "O_TMPFILE", 0) | os.O_RDWR, 0o600)


def allow_open_files(count: int) -> None:
    """Raise the limit to `count`, as far as that is allowed. On macOS it starts at 256."""
    now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if now != resource.RLIM_INFINITY and now < count:
        with suppress(OSError, ValueError):
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (count if most == resource.RLIM_INFINITY else min(count, most), most)
            )


def _serve(plan: dict[str, Any], listeners: list[socket.socket]) -> None:
    # An installer opens hundreds of connections at once, and each takes two descriptors here.
    allow_open_files(MACOS_OPEN_MAX)
    proxy = Proxy(plan["hosts"], plan["log"], plan["who"], plan["optional"])
    proxy.serve_proxy(listeners.pop())
    for listener in listeners:
        proxy.serve_port(listener)


def _hang_up(*_: object) -> None:
    """Forward SIGHUP to the process group, since a closing terminal sends it only to this process, the
    session leader.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGHUP)
