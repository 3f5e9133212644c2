"""The gate, run on the base: what is already red, how long it takes, and whether it tests the checkout at all."""

from __future__ import annotations

import re
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from loopdeck.model.charter import Charter, uses_forge
from loopdeck.model.errors import Refusal
from loopdeck.model.sandbox import Opening, Sandboxed
from loopdeck.repo.checkouts import Checkout, Checkouts, CheckRun, Setup
from loopdeck.repo.compose import COMMIT_ADVICE, Composer, message_of, subject_of
from loopdeck.runner.record import make_sandbox
from loopdeck.text_file import one_line
from loopdeck.workflows.prepare.fitting import SandboxFitting
from loopdeck.workflows.prepare.openings import TrialRun
from loopdeck.workflows.prepare.survey import Survey

NIGHT_S = 8 * 3600
ASSUMED_TASK_S = 30 * 60
_TASKS_IN_A_BATCH = 2
_COMMAND_NOT_RUN = (126, 127)
_TEST = re.compile(r"(?i)(^|[/._-])(tests?|specs?|conftest|__tests__)([/._-]|$)")
# Valid code where the language has to run it to fail: a linter that reads the file would hide what the tests do.
_THROW = '\nthrow new Error("loopdeck broke this file on purpose");\n'
_BREAKS = {
    ".py": '\n\nraise RuntimeError("loopdeck broke this file on purpose")\n',
    ".rb": '\nraise "loopdeck broke this file on purpose"\n',
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx", ".ts", ".tsx"), _THROW),
    **dict.fromkeys((".go", ".rs", ".c", ".cc", ".cpp", ".java", ".kt", ".swift", ".ex", ".php"), "\n)broken(\n"),
}


@dataclass(slots=True)
class Baseline:
    commit: str
    seconds: float = 0
    proof_s: float = 0
    """Of the lane gate, or else of the gate."""
    green: bool = True
    red_commands: list[str] = field(default_factory=list)
    red_tests: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    needs: list[tuple[str, list[Opening]]] = field(default_factory=list)
    """The steps that pass only outside the sandbox, and what each needs opened."""


def measure(survey: Survey, charter: Charter, say: Callable[[str], None], stop: threading.Event) -> Baseline:
    baseline = Baseline(survey.git.resolve(survey.target.ref))
    logs, timeout_s = survey.paths.state / "prepare", survey.settings.loop.gate_minutes * 60
    tool, reached = survey.sandbox.tool, logs / "sandbox.jsonl"
    reached.unlink(missing_ok=True)
    sandbox = make_sandbox(tool, survey.paths, survey.settings, charter, reached) if tool else None
    home, mark = survey.paths.state / "checkouts", f"{survey.paths.id}:gate"
    pool = Checkouts(survey.git, home, Setup(), mark, stop, sandbox, hides_logins=uses_forge(charter, survey.facts))
    say(f"Checking out {survey.target.branch}" + (f" and running `{charter.setup}`" if charter.setup else ""))
    with pool.lease(baseline.commit, logs / "setup.log") as checkout:
        fitting = SandboxFitting(checkout, baseline.commit, logs, say)
        baseline.needs = fitting.needs
        if charter.setup:
            fitting.set_up(Setup(charter.setup, timeout_s))

        def run(command: str, log: str) -> CheckRun:
            checked = checkout.check(command, log=logs / log, timeout_s=timeout_s, junit=charter.junit)
            if stop.is_set():
                raise Refusal("The prepare was cancelled, and no charter was written.")
            return checked

        def run_fitted(command: str, log: str) -> CheckRun:
            checked = run(command, log)
            if checked.ok or not checkout.sandbox(Sandboxed.GATE):
                return checked
            trials = logs / f"trial-{log}"
            shutil.copyfile(logs / log, trials)
            is_opened = fitting.gate(command, checked, trials, lambda: run(command, trials.name))
            return run(command, log) if is_opened else checked

        results: dict[str, CheckRun] = {}
        for number, command in enumerate(charter.gate, 1):
            say(f"Running `{command}` on the base")
            first = results[command] = run_fitted(command, f"gate-{number}.log")
            baseline.seconds += first.seconds
            if not first.ok and not first.timed_out and not first.changed:
                say("It is red. Running it once more, to tell a failure from a flake")
                results[command] = run(command, f"gate-{number}-again.log")
            _judge(baseline, charter, command, first, results[command], logs / f"gate-{number}.log")
        if len(baseline.red_commands) == len(charter.gate):
            baseline.red_commands.clear()
            baseline.warnings.append("Every command of the gate is red, so none is excused: nothing would be checked.")
        baseline.proof_s = baseline.seconds
        if quick := charter.lane_gate or survey.settings.loop.lane_gate:
            say(f"Running `{quick}` on the base")
            checked = run_fitted(quick, "lane-gate.log")
            baseline.proof_s = checked.seconds
            known = bool(checked.failures) and set(checked.failures) <= set(baseline.red_tests)
            if not (checked.ok or known or quick in baseline.red_commands):
                baseline.warnings.append(
                    f"No lane's work can be proved: on the base, the lane gate `{quick}` is red. Correct it, or leave "
                    f"it out. See {logs / 'lane-gate.log'}."
                )
        telling = {command: result for command, result in results.items() if result.ok or result.failures}
        if telling and (source := _most_tested_source(checkout, survey.tracked)):
            say(f"Breaking {source} in that checkout, to see that the gate notices")
            if not _gate_detects_break(checkout, source, telling, run):
                baseline.warnings.append(
                    f"The gate did not notice that {source} was broken in its checkout. It may be testing another "
                    "copy of the code, as with an editable install, and would then pass any change. Have `setup` "
                    "install into the checkout, or run the tests from there, as `python -m pytest` does."
                )
        say("Trying a commit there, with the repository's hooks")

        # Last, because a hook may change the checkout. The commit is on no branch.
        def commit() -> TrialRun:
            said = Composer(checkout, logs / "setup.log", timeout_s).commit(_sample_message(survey, charter))
            return TrialRun(not said, said)

        def regenerate() -> TrialRun:
            command, log = survey.settings.loop.regenerate, logs / "regenerate.log"
            outcome = checkout.run(command, log=log, timeout_s=timeout_s, what=Sandboxed.HOOKS)
            return TrialRun(outcome.ok, outcome.tail)

        if not (tried := fitting.step(Sandboxed.HOOKS, "A commit hook", commit)).passed:
            baseline.warnings.append(f"Git refuses a task's commit: {one_line(tried.output, 300)} {COMMIT_ADVICE}")
        if sandbox and survey.settings.loop.regenerate:
            fitting.step(Sandboxed.HOOKS, "`loop.regenerate`", regenerate)
    return baseline


def _sample_message(survey: Survey, charter: Charter) -> str:
    first = survey.board.find(charter.first_wave[0].task) if survey.board and charter.first_wave else None
    task, title = (first.id, first.title) if first else ("TASK-1", "Add a feature")
    return message_of(task, subject_of(survey.settings.loop.commit_subject, task, title))


def _judge(baseline: Baseline, charter: Charter, command: str, first: CheckRun, last: CheckRun, log: Path) -> None:
    """Only what fails twice, and can be told apart from any new failure, is recorded as already red."""
    if last.ok:
        if not first.ok:
            baseline.warnings.append(f"`{command}` is flaky: it failed, then passed. The failure is in {log}.")
        return
    baseline.green = False
    tests = [name for name in last.failures if name in first.failures and not name.startswith("unreadable report")]
    if last.timed_out:
        trouble = "ran out of time. Raise `loop.gate_minutes` in the settings"
    elif last.changed:
        trouble = f"changes tracked files ({', '.join(last.changed[:3])}), which fails a gate. Make it only check"
    elif last.exit in _COMMAND_NOT_RUN:
        trouble = "could not be run in a clean checkout. Correct it, or have `setup` install it"
    elif "&&" in re.sub(r"^\(?cd (\S+|'[^']*') &&", "", command):
        trouble = "is red, and what follows its `&&` would never run if it were excused. Give each command by itself"
    elif tests:
        baseline.red_tests += tests
        return
    elif len(charter.gate) > 1:
        baseline.red_commands.append(command)
        baseline.warnings.append(f"`{command}` is red at base, so it is excused and checks nothing. See {log}.")
        return
    else:
        trouble = "is red. To excuse what is already red, have it write JUnit reports, or give separate commands"
    baseline.warnings.append(f"Nothing can land until the gate passes: on the base, `{command}` {trouble}. See {log}.")


def _gate_detects_break(
    checkout: Checkout, source: str, results: dict[str, CheckRun], run: Callable[[str, str], CheckRun]
) -> bool:
    path = checkout.path / source
    whole = path.read_bytes()
    path.write_bytes(whole + _BREAKS[path.suffix].encode())
    try:
        broken = ((result, run(command, "probe.log")) for command, result in results.items())
        return any((after.exit, after.failures) != (before.exit, before.failures) for before, after in broken)
    finally:
        path.write_bytes(whole)


def _most_tested_source(checkout: Checkout, tracked: Collection[str]) -> str:
    """The source file that the tests name most often, and so the one least likely to go unnoticed by a sound gate."""
    files = sorted(name for name in tracked if PurePosixPath(name).suffix in _BREAKS)
    files = [name for name in files if not (checkout.path / name).is_symlink()]
    mentions: Counter[str] = Counter()
    for name in [name for name in files if _TEST.search(name)][:500]:
        with (checkout.path / name).open(errors="replace") as file:
            imports = re.findall(r"(?m)^.{0,80}\b(?:import|require|use|include)\b.{0,200}", file.read(20_000))
        mentions.update(set(re.findall(r"\w+", " ".join(imports))))

    def score(name: str) -> tuple[int, int]:
        path = PurePosixPath(name)
        return mentions[path.parent.name if path.stem in ("__init__", "index", "mod") else path.stem], -len(path.parts)

    return max((name for name in files if not _TEST.search(name)), key=score, default="")


def tasks_per_night(lanes: int, gate_s: float, proof_s: float, prose_share: float, gates: int = 1) -> int:
    """The lesser of what the lanes can work and what `gates` gates at a time can check.

    A task in prose runs the proof's command twice: on its work, and with its new tests on the base.
    """
    by_lanes = lanes * NIGHT_S / (ASSUMED_TASK_S + proof_s)
    checking_s = proof_s * (1 + prose_share) + gate_s / min(lanes, _TASKS_IN_A_BATCH)
    return int(min(by_lanes, gates * NIGHT_S / max(checking_s, 1)))
