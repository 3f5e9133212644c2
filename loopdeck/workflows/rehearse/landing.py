"""What work has to get past on its way to the remote: the gate, a commit and the push. This blocks."""

from __future__ import annotations

import threading
import time
from collections.abc import Collection, Iterator

from loopdeck.landing.values import CheckPurpose, RedCommand
from loopdeck.loop.effects import RunCheck
from loopdeck.loop.policy import Policy
from loopdeck.model.rehearsal import RehearsalStep, StepResult
from loopdeck.repo import target as remote
from loopdeck.repo.compose import COMMIT_ADVICE, Composer, message_of, subject_of
from loopdeck.runner import batches, checks
from loopdeck.runner.record import Run
from loopdeck.runner.workspaces import target_tip

_LAST_LINES = 8


def gates(run: Run, policy: Policy, stop: threading.Event) -> Iterator[RehearsalStep]:
    for purpose, commands in ((CheckPurpose.GATE, policy.gate), (CheckPurpose.LANE_GATE, policy.lane_gate)):
        if commands:
            yield _gate(run, policy, RunCheck("1", purpose, commands, target_tip(run), "", workspace="gate"), stop)


def _gate(run: Run, policy: Policy, check: RunCheck, stop: threading.Event) -> RehearsalStep:
    def reds() -> list[RedCommand]:
        return [red for red in checks.run_check(run, check, stop) if not red.is_excused_by(policy.red_at_base)]

    began, branch, logs = time.monotonic(), run.record.target.branch, checks.log_of(run, check).parent
    if not (first := reds()):
        seconds = time.monotonic() - began
        return RehearsalStep(
            check.purpose, StepResult.OK, f"`{' && '.join(check.commands)}` passes on {branch}, in {seconds:.0f} s."
        )
    if not (again := reds()):
        flaky = f"`{first[0].command}` failed, and then passed.\n{last_lines(first[0].output)}"
        return RehearsalStep(
            check.purpose, StepResult.WARNING, flaky.strip(), "Mend the flaky test, or it may cost lanes repairs."
        )
    detail = f"`{again[0].command}` fails on {branch}, so nothing could land.\n{last_lines(again[0].output)}"
    fix = f"Mend {branch}, or run `loopdeck prepare` again to change the gate or excuse what is red. See {logs}."
    return RehearsalStep(check.purpose, StepResult.FAILED, detail.strip(), fix)


def last_lines(output: str) -> str:
    return "\n".join(output.strip().split("\n")[-_LAST_LINES:])


def commit(run: Run, stop: threading.Event) -> RehearsalStep:
    log = run.folder / "commit.log"
    message = message_of("TASK-1", subject_of(run.settings().loop.commit_subject, "TASK-1", "Add a feature"))
    with run.checkouts(stop).lease(target_tip(run), log) as checkout:
        if said := Composer(checkout, log, run.timeout_s).commit(message):
            return RehearsalStep(
                "commit", StepResult.FAILED, f"Git refuses a task's commit:\n{last_lines(said)}", COMMIT_ADVICE
            )
    return RehearsalStep("commit", StepResult.OK, "A task's commit can be made, with the repository's hooks.")


def push(run: Run, made: Collection[str]) -> RehearsalStep:
    git, target = run.git, run.record.target
    if reason := remote.try_push(git, target):
        if "SSH_AUTH_SOCK" in git.environment and not remote.try_push(git, target, with_agent=True):
            detail = f"The push to {target.remote} works only while your ssh agent does."
            return RehearsalStep(
                "push", StepResult.WARNING, detail, "Stay logged in, or give git a key that needs no agent."
            )
        what = "BRANCH" if target.on_forge else target.branch
        fix = f"Make `git push {target.remote} {what}` work with no prompt, or prepare with `--land local`."
        return RehearsalStep(
            "push", StepResult.FAILED, f"A dry push to {target.remote} fails:\n{last_lines(reason)}", fix
        )
    tip = target_tip(run)
    if not target.on_forge and (foreign := batches.foreign_commits(run, tip, remote.known_tip(git, target), made)):
        detail = f"{target.branch} has commits of yours that {target.remote} lacks, so the push would wait for you:"
        return RehearsalStep(
            "push", StepResult.WARNING, "\n".join((detail, *foreign[:_LAST_LINES])), "Push them first."
        )
    return RehearsalStep(
        "push", StepResult.OK, f"A dry push to {target.remote} works. It does not run the remote's hooks."
    )
