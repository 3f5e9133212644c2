"""Gates and checks: run once per tree and base, a few at a time, and twice before a red counts."""

from __future__ import annotations

from dataclasses import replace

from loopdeck.loop import wording
from loopdeck.loop.draft import Draft
from loopdeck.loop.effects import RunCheck, TakeCandidate
from loopdeck.loop.state import Batch, Measure, Work
from loopdeck.loop.values import Purpose, Red
from loopdeck.model.loop import Phase

GREEN = Measure()
_OWN_CHECKS = (Purpose.CHECK, Purpose.CHECK_AT_BASE)


def of_work(loop: Draft, work: Work, purpose: Purpose, commands: tuple[str, ...]) -> Measure | None:
    """What the commands make of the task's candidate, or of its base. None until that is known."""
    candidate = work.candidate
    assert candidate is not None
    commit, tree = candidate.commit, candidate.tree
    if purpose in (Purpose.CHECK_AT_BASE, Purpose.TESTS_AT_BASE):
        commit = tree = candidate.base if purpose is Purpose.CHECK_AT_BASE else candidate.tests_commit
    key = _key(purpose, commands, tree, candidate.base)
    if (known := _known(loop, commands, key)) is None:
        # A task that others cannot start without goes before the other candidates.
        place = 0.0 if loop.is_needed(work.id) else work.since
        loop.wanted.append((place, RunCheck("", purpose, commands, commit, key, (work.id,), work.workspace)))
    return known


def of_batch(loop: Draft, batch: Batch, purpose: Purpose, commands: tuple[str, ...]) -> Measure | None:
    composition = batch.composition
    assert composition is not None
    key = _key(purpose, commands, composition.tree, composition.base)
    if (known := _known(loop, commands, key)) is None:
        # First in the line: all that is proved waits for the batch.
        loop.wanted.append(
            (-1.0, RunCheck("", purpose, commands, composition.commit, key, batch.tasks, "", batch.number))
        )
    return known


def of_base(loop: Draft, commands: tuple[str, ...], commit: str, asker: Work | Batch) -> Measure | None:
    """What a gate makes of a commit of the target. It goes first, like a batch: its result may spare many others."""
    key = _key(Purpose.GATE_AT_BASE, commands, commit, commit)
    tasks = (asker.id,) if isinstance(asker, Work) else asker.tasks
    if (known := _known(loop, commands, key)) is None:
        folder = (asker.workspace, 0) if isinstance(asker, Work) else ("", asker.number)
        loop.wanted.append((-1.0, RunCheck("", Purpose.GATE_AT_BASE, commands, commit, key, tasks, *folder)))
    elif known.reds and not set(tasks) <= set(known.tasks):
        loop.measures[key] = replace(known, tasks=tuple(dict.fromkeys((*known.tasks, *tasks))))
    return known


def vouch_for(loop: Draft, commit: str, tasks: tuple[str, ...]) -> None:
    """The commit has just passed the gate, so these tasks need not have it gated again as their base."""
    loop.measures[_key(Purpose.GATE_AT_BASE, loop.policy.gate, commit, commit)] = Measure(tasks=tasks)


def launch(loop: Draft) -> None:
    """Call off the runs that no rule waits for any more, and start those next in the line."""
    wanted = {check.key for _, check in loop.wanted}
    running = set()
    for job in list(loop.jobs.values()):
        if isinstance(check := job.effect, RunCheck):
            # A candidate that is being taken again is usually the same one.
            if check.key in wanted or any(loop.doing(TakeCandidate, task) for task in check.tasks):
                running.add(check.key)
            else:
                del loop.jobs[check.id]
    for _, check in sorted(loop.wanted, key=lambda entry: entry[0]):
        if len(running) < loop.policy.gates_at_once and check.key not in running:
            running.add(check.key)
            loop.do(replace(check, id=loop.new_id()))


def on_checked(loop: Draft, check: RunCheck, found: tuple[Red, ...]) -> None:
    reds = tuple(replace(red, output=wording.clip(red.output)) for red in found if not _excuse(loop, check, red))
    first = loop.measures.get(check.key)
    if first and not reds:
        task = check.tasks[0] if len(check.tasks) == 1 else ""
        loop.decide("flake", f"{names(first.reds)} failed, then passed on the same tree", task)
    # What the new tests make of the base is only told to a reviewer. Every other red decides something.
    final = not reds or first is not None or check.purpose is Purpose.TESTS_AT_BASE
    loop.measures[check.key] = Measure(reds, final, tasks=check.tasks)


def on_broken(loop: Draft, check: RunCheck, reason: str) -> None:
    loop.measures[check.key] = Measure(error=f"`{check.commands[0]}` could not be run: {wording.line(reason)}")


def forget_reds(loop: Draft) -> None:
    """The owner may have mended what made them red."""
    loop.measures = {key: measure for key, measure in loop.measures.items() if not (measure.reds or measure.error)}
    for work in loop.live():
        if work.red_base:
            loop.save(replace(work, red_base=None))


def forget_landed(loop: Draft) -> None:
    """The state is stored whole at every step, so it keeps nothing that no task can ask for again."""
    loop.measures = {
        key: measure
        for key, measure in loop.measures.items()
        if any(loop.works[task].phase is not Phase.LANDED for task in measure.tasks)
    }


def names(reds: tuple[Red, ...]) -> str:
    return ", ".join(sorted({name for red in reds for name in red.tests or (red.command,)}))


def _known(loop: Draft, commands: tuple[str, ...], key: str) -> Measure | None:
    if not commands:
        return GREEN
    measure = loop.measures.get(key)
    if measure and measure.error:
        # That says nothing of the tree, so whoever asks next has it run again.
        del loop.measures[key]
    return measure if measure and measure.final else None


def _key(purpose: Purpose, commands: tuple[str, ...], tree: str, base: str) -> str:
    # A gate's result may hold excuses, so it never stands for a task's check, even with the same command.
    return "\n".join(("check" if purpose in _OWN_CHECKS else "gate", tree, base, *commands))


def _excuse(loop: Draft, check: RunCheck, red: Red) -> bool:
    """Only what the charter names is excused, so that no new failure hides behind an old one."""
    named = loop.policy.red_at_base
    covered = red.command in named or (bool(red.tests) and all(test in named for test in red.tests))
    if check.purpose in _OWN_CHECKS or not red.excusable or not covered:
        return False
    text = f"red at base, as the charter says: {names((red,))}"
    if all(decision.text != text for decision in loop.decisions):
        loop.decide("excused", text)
    return True
