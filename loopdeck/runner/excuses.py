"""Compares a red gate's tests with the charter's excuses and with the run on its base. This blocks."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from loopdeck.atomic import write_atomic
from loopdeck.landing.values import RedCommand
from loopdeck.repo.junit import ReportedTest, excusing_names
from loopdeck.repo.vanished import never_loaded, vanished
from loopdeck.runner.record import Run

MAX_NAMED = 20
Tests = tuple[ReportedTest, ...]
_TESTS: TypeAdapter[Tests] = TypeAdapter(Tests)


def with_excuses(
    run: Run, red: RedCommand, commit: str, tests: Tests, log: Path, gate_at: Callable[[str], Tests]
) -> RedCommand:
    """The failed tests as the charter spells them, and those that no longer run. `gate_at` runs the command."""
    failed, gone = [test for test in tests if test.failed], []
    named = excusing_names(run.charter.red_tests, tests, ())
    # A lane gate may choose its tests by what has changed, and the full gate follows it anyway.
    if failed and red.excusable and red.command in run.charter.gate and all(test in named for test in failed):
        _remember(run, red.command, commit, tests)
        base = run.git.run("merge-base", commit, run.record.target.ref).text or commit
        if (before := _remembered(run, red.command, base)) is None:
            _remember(run, red.command, base, before := gate_at(base))
        named = excusing_names(run.charter.red_tests, tests, before)
        gone = [f"{name} (no longer runs)" for name in vanished(run.git, base, commit, before, tests)]
        output = log.read_text(errors="replace")
        gone += [f"{path} (does not load)" for path in never_loaded(run.git, base, commit, tests, output)]
        if gone := gone[:MAX_NAMED]:
            red = replace(red, output=f"{red.output}\nMissing from the JUnit report: {', '.join(gone)}".strip())

    def shown(test: ReportedTest) -> str:
        return f"{test.id} (another test of that name)" if test.id in run.charter.red_tests else test.id

    return replace(red, tests=tuple(dict.fromkeys([*(named.get(test) or shown(test) for test in failed), *gone])))


def _remember(run: Run, command: str, commit: str, tests: Tests) -> None:
    """A batch that lands is the next one's base, which then needs no run of its own."""
    path = _path(run, command, commit)
    path.parent.mkdir(parents=True, exist_ok=True)
    # With no report, the next comparison tries the base again.
    write_atomic(path, _TESTS.dump_json(tests).decode() if tests else "")


def _remembered(run: Run, command: str, commit: str) -> Tests | None:
    with suppress(FileNotFoundError, ValueError):
        return _TESTS.validate_json(_path(run, command, commit).read_bytes())
    return None


def _path(run: Run, command: str, commit: str) -> Path:
    key = hashlib.sha256(f"{run.record.id}\n{run.git.tree(commit)}\n{command}".encode()).hexdigest()[:20]
    return run.folder / "tests-run" / f"{key}.json"
