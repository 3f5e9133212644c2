"""Tries `setup`, the gate and the hooks in the sandbox, and opens it as far as each of them needs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from loopdeck.model.sandbox import Opening, OpeningKind, Sandbox, Sandboxed
from loopdeck.repo.checkouts import Checkout, CheckRun, Setup, SetupFailed
from loopdeck.workflows.prepare.openings import TrialRun, narrowest

T = TypeVar("T")


class SandboxFitting:
    """With no sandbox, each step is just run."""

    def __init__(self, checkout: Checkout, commit: str, logs: Path, say: Callable[[str], None]) -> None:
        self._checkout, self._commit, self._logs, self._say = checkout, commit, logs, say
        self.needs: list[tuple[str, list[Opening]]] = []
        """Each step that passed only outside, and what was opened for it."""

    def set_up(self, setup: Setup) -> None:
        checkout, log = self._checkout, self._logs / "setup.log"
        failures: list[SetupFailed] = []

        def attempt() -> TrialRun:
            try:
                checkout.switch(self._commit, log)
                checkout.set_up()
            except SetupFailed as failure:
                failures.append(failure)
                return TrialRun(False, log.read_text(errors="replace"))
            return TrialRun(True, "")

        checkout.pool = replace(checkout.pool, setup=setup)
        if not self.step(Sandboxed.SETUP, f"The setup `{setup.command}`", attempt).passed:
            raise failures[-1]

    def step(self, what: Sandboxed, name: str, attempt: Callable[[], TrialRun]) -> TrialRun:
        """Its last run, after any opening that helps."""
        inside = attempt()
        if inside.passed or not self._checkout.sandbox(what):
            return inside
        self._say(f"{name} fails in the sandbox. Trying it outside")
        if not (outside := self._within(None, attempt, logged_in=what is Sandboxed.SETUP)).passed:
            return outside
        self._open(what, name, attempt, inside.output)
        return attempt()

    def gate(self, command: str, red: CheckRun, log: Path, run: Callable[[], CheckRun]) -> bool:
        """For a command that is red in the sandbox. True if it does better with what has now been opened."""
        if red.changed or not self._checkout.sandbox(Sandboxed.GATE):
            return False
        self._say(f"`{command}` fails in the sandbox. Trying it outside")
        output, usual = log.read_text(errors="replace"), self._checkout.pool.sandbox

        def afresh() -> CheckRun:
            self._checkout.switch(self._commit, self._logs / "setup.log")
            # Only the gate is on trial, so `setup` keeps its own sandbox.
            self._within(usual, self._checkout.set_up)
            return run()

        outside = self._within(None, afresh)

        def is_as_good(checked: CheckRun) -> bool:
            # Tests that the sandbox alone fails must not be excused as already red.
            return checked.ok or bool(checked.failures and set(checked.failures) <= set(outside.failures))

        if is_as_good(red) or not is_as_good(outside):
            return False

        def attempt() -> TrialRun:
            return TrialRun(is_as_good(afresh()), log.read_text(errors="replace"))

        self._open(Sandboxed.GATE, f"The gate `{command}`", attempt, output)
        self._checkout.switch(self._commit, self._logs / "setup.log")
        return True

    def _open(self, what: Sandboxed, name: str, attempt: Callable[[], TrialRun], output: str) -> None:
        checkout, sandbox = self._checkout, self._checkout.pool.sandbox
        assert sandbox is not None
        self._say("It does better there. Looking for the narrowest opening that it needs")
        env = checkout.pool.git.environment
        if openings := narrowest(sandbox, what, lambda trial: self._within(trial, attempt), output, env):
            self.needs.append((name, openings))
            checkout.pool = replace(checkout.pool, sandbox=sandbox.with_openings(*openings))

    def _within(self, sandbox: Sandbox | None, work: Callable[[], T], *, logged_in: bool = False) -> T:
        """`logged_in` keeps the forge's logins, to learn whether opening a credential would help."""
        pool = self._checkout.pool
        self._checkout.pool = replace(pool, sandbox=sandbox, hides_logins=pool.hides_logins and not logged_in)
        try:
            return work()
        finally:
            self._checkout.pool = pool


def advice(name: str, openings: list[Opening], *, taken: bool) -> str:
    listed = ", ".join(f"`{opening}`" for opening in openings)
    risk = ""
    if any(each.kind is OpeningKind.OUTSIDE for each in openings):
        risk = " Nothing narrower worked, so there it runs agents' code with your rights."
    elif any(each.value.endswith(("docker.sock", "podman.sock")) for each in openings):
        risk = " Code that can start containers can leave the sandbox."
    done = (
        f"The charter opens: {listed}." if taken else f"Nothing can land until the charter's `sandbox` has: {listed}."
    )
    return f"{name} passes only outside the sandbox. {done}{risk}"
