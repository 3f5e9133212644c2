"""Finds the narrowest opening of the sandbox with which a step that passes outside it passes inside too."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import Opening, OpeningKind, Sandbox, Sandboxed, split_host
from loopdeck.sandbox import caches, credentials, refusals
from loopdeck.sandbox.bubblewrap import is_replaced
from loopdeck.sandbox.proxy import is_listed

_DAEMONS = ("/var/run/docker.sock", "/run/podman/podman.sock", "/run/postgresql", "/run/mysqld")
_FOLDER_ROUNDS = 4
"""A command stops at the first folder that it cannot write, so each run shows one more."""


@frozen
class TrialRun:
    passed: bool
    output: str


Attempt = Callable[[Sandbox], TrialRun]


def narrowest(
    sandbox: Sandbox, what: Sandboxed, attempt: Attempt, output: str, env: Mapping[str, str]
) -> list[Opening]:
    """`output` is that of a failure inside. The step has just passed outside, so no trial gives it more than it had."""
    log = Path(sandbox.log)
    every = [
        Opening(OpeningKind.HOST, "*"),
        *(Opening(OpeningKind.SERVICE, str(port)) for port in refusals.listening()),
    ]
    private = [*_daemons(what, env), *_caches(what, env), *_credentials(what, env)]
    folders = _folders(sandbox, what, output, env)
    for _ in range(_FOLDER_ROUNDS):
        start = log.stat().st_size if log.exists() else 0
        trial = attempt(sandbox.with_openings(*every, *folders, *private))
        more = [each for each in _folders(sandbox, what, trial.output, env) if each not in folders]
        if trial.passed or not more:
            break
        folders += more

    def passes(openings: Sequence[Opening]) -> bool:
        return attempt(sandbox.with_openings(*openings)).passed

    # Those that give least come first, and are the last to be dropped.
    rest = [*folders, *private]
    if trial.passed:
        # All that it really used is kept: with the cache that this run has filled, less might seem to do.
        used = [each for each in refusals.recorded(log, refused=False, start=start) if not _is_open(sandbox, each)]
        if passes(used):
            return used
        if rest and passes([*used, *rest]):
            return [*used, *_fewest(used, rest, passes)]
    if passes(enough := [*rest, Opening(OpeningKind.NETWORK, only=what)]):
        return _fewest([], enough, passes)
    return [Opening(OpeningKind.OUTSIDE, only=what)]


def _is_open(sandbox: Sandbox, used: Opening) -> bool:
    if used.kind is not OpeningKind.HOST:
        return used in sandbox.openings
    host, port = split_host(used.value)
    return is_listed(sandbox.opened(OpeningKind.HOST), host, port or 443)


def _fewest(kept: list[Opening], others: list[Opening], passes: Callable[[Sequence[Opening]], bool]) -> list[Opening]:
    """Those of `others` that are needed, given that `kept` alone fails and passes with all of them. It halves them."""
    if len(others) == 1:
        return others
    first, second = others[: len(others) // 2], others[len(others) // 2 :]
    if passes([*kept, *first]):
        return _fewest(kept, first, passes)
    later = _fewest([*kept, *first], second, passes)
    return later if passes([*kept, *later]) else [*_fewest([*kept, *later], first, passes), *later]


def _folders(sandbox: Sandbox, what: Sandboxed, output: str, env: Mapping[str, str]) -> list[Opening]:
    """What the output says could not be written, and what it names in the folders that the sandbox replaces."""
    named = [Path(each.value) for each in refusals.in_output(output) if each.kind is OpeningKind.WRITABLE]
    named += [path for path in refusals.paths_in(output[-20_000:]) if is_replaced(path) and os.path.exists(path)]
    kept_shut = (credentials.home_of(env), Path(sandbox.root), Path(sandbox.state))
    found = []
    for path in named:
        # A program that writes a file usually writes others beside it.
        widest = [each for each in ([] if path.is_dir() else [path.parent]) if is_replaced(each) or len(each.parts) > 2]
        fitting = (each for each in (*widest, path) if not any(shut.is_relative_to(each) for shut in kept_shut))
        if (chosen := next(fitting, None)) and not chosen.is_relative_to(Path(sandbox.state).parent.parent):
            found.append(Opening(OpeningKind.WRITABLE, str(path if path.is_socket() else chosen), what))
    return list(dict.fromkeys(found))


def _daemons(what: Sandboxed, env: Mapping[str, str]) -> Iterator[Opening]:
    runtime = env.get("XDG_RUNTIME_DIR", "/run")
    own = (
        env.get("DOCKER_HOST", "").removeprefix("unix://"),
        f"{runtime}/docker.sock",
        f"{runtime}/podman/podman.sock",
    )
    for path in dict.fromkeys(os.path.realpath(path) for path in (*own, *_DAEMONS) if os.path.isabs(path)):
        with suppress(OSError):
            if Path(path).exists():
                yield Opening(OpeningKind.WRITABLE, path, what)


def _caches(what: Sandboxed, env: Mapping[str, str]) -> Iterator[Opening]:
    return (Opening(OpeningKind.WRITABLE, str(path), what) for path in caches.owners(env))


def _credentials(what: Sandboxed, env: Mapping[str, str]) -> Iterator[Opening]:
    names = (*credentials.variables(env, models=True), *(name for name, _ in credentials.files(env)))
    return (Opening(OpeningKind.CREDENTIAL, name, what) for name in dict.fromkeys(names))
