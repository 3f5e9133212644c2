"""The one form of a prepare. Every field has a recommendation, and `--yes` takes them all."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from loopdeck.board.stages import TaskStage, stage_of
from loopdeck.formats.layout import next_number
from loopdeck.formats.selectors import write_selector
from loopdeck.model.charter import NEEDS_OWNER, Charter, Land, Selector
from loopdeck.model.form import FieldKind, Form, FormField, Pick
from loopdeck.model.provider import Readiness
from loopdeck.model.sandbox import Opening, OpeningKind, SandboxTool
from loopdeck.model.states import Autonomy
from loopdeck.model.task import BoardConfig
from loopdeck.providers import registry
from loopdeck.workflows.prepare.not_ready import is_waiting_label, listed, not_ready
from loopdeck.workflows.prepare.open_questions import open_questions
from loopdeck.workflows.prepare.registries import registries
from loopdeck.workflows.prepare.scout import Triage
from loopdeck.workflows.prepare.survey import Survey

DEFAULT_AIM = "Work through the ready tasks on the board."
# Beyond this many, their label excludes them just as well, and the charter has a size limit.
_NAMED_EXCLUSIONS = 20
_NOTHING_YET = Charter("", 0, ())


def build_form(survey: Survey, triage: Sequence[Triage] = ()) -> Form:
    last = survey.previous or _NOTHING_YET
    fields = (
        *_work(survey, last, triage),
        *(question.field for question in open_questions(survey, triage)),
        *_checks(survey, last),
        *_lanes(survey, last),
        *_sandbox(survey, last),
        *_landing(survey, last),
    )
    return Form(f"{survey.root.name} loop{next_number(survey.root)}", fields, survey.warnings)


def _work(survey: Survey, last: Charter, triage: Sequence[Triage]) -> Iterator[FormField]:
    board = survey.board
    if board is None:
        picks = (Pick("yes", "an empty Backlog.md board"), Pick("no", "stop here"))
        yield FormField(
            "board", "Work", "Create a board", "yes", "A loop works a board, and there is none.", FieldKind.ONE, picks
        )
    yield FormField("aim", "Work", "Aim", DEFAULT_AIM, "A sentence or two.")
    config = board.config if board else BoardConfig()
    to_do = [Selector("status", status) for status in config.statuses if stage_of(status, config) is TaskStage.TODO]
    hint = 'Best first, as in label:import > milestone:M7 > status:"To Do". Other tasks are left out.'
    yield FormField("priorities", "Work", "Priorities", " > ".join(map(write_selector, reversed(to_do))), hint)
    tasks = board.tasks if board else ()
    owners = [task.id for task in tasks if not task.done and NEEDS_OWNER in map(str.lower, task.labels)]
    scouted = [
        f"{row.id} ({(row.why or 'the scout advises it').replace('(', '[').replace(')', ']')})"
        for row in triage
        if row.needs_owner or not row.fits
    ]
    own = [label for label in last.exclude_labels if label != NEEDS_OWNER and not is_waiting_label(label)]
    labels = [write_selector(Selector("label", label)) for label in own]
    excluded = "; ".join((*owners[:_NAMED_EXCLUSIONS], *scouted, *labels))
    hint = f"Ids and label:x. label:{NEEDS_OWNER} is always excluded."
    if waiting := not_ready(board, _NOTHING_YET):
        hint += f" {listed(waiting)}"
    yield FormField("exclude", "Work", "Exclude", excluded, hint)


def _checks(survey: Survey, last: Charter) -> Iterator[FormField]:
    settings, group = survey.settings, "Checks"
    written = settings.gate or survey.facts.gate
    gate = (written,) if written else last.gate or survey.suggestion.gate
    hint = "What has to pass before anything lands. Each command is judged by itself."
    yield FormField("gate", group, "Gate", "\n".join(gate), hint, FieldKind.LINES)
    hint = "Optional: a quicker command that proves each lane's work. The gate still runs on every batch."
    yield FormField("lane-gate", group, "Lane gate", last.lane_gate or settings.loop.lane_gate, hint)
    setup = settings.setup or last.setup or " && ".join(survey.suggestion.setup)
    yield FormField("setup", group, "Setup", setup, "Installs what the gate needs in a fresh checkout.")
    hint = "A glob of the reports that the gate writes. With them, single tests that are already red can be excused."
    yield FormField("junit", group, "JUnit reports", last.junit or settings.loop.junit, hint)
    if survey.include:
        hint = "Ignored files that go into .worktreeinclude. Gates and lanes get a copy, and it is never committed."
        picks = tuple(map(Pick, survey.include))
        yield FormField("include", group, "Copy into worktrees", "\n".join(survey.include), hint, FieldKind.MANY, picks)


def _lanes(survey: Survey, last: Charter) -> Iterator[FormField]:
    group = "Lanes"
    yield FormField("lanes", group, "Lanes", str(last.lanes), "How many tasks are worked at once.")
    able = {
        name: found
        for name, found in survey.providers.items()
        if not registry.get(name).cannot_work_alone(Autonomy.FULL, True)
    }
    able = able or dict(survey.providers)
    ready = [name for name, found in able.items() if found.state is Readiness.READY]
    if survey.sandbox.tool is SandboxTool.BUBBLEWRAP:
        ready = [name for name in ready if not able[name].needs_outside_sign_in] or ready
    usable = ready or list(able)
    provider = next(name for name in (survey.settings.provider, last.provider, *usable) if name in usable)
    picks = tuple(Pick(name, found.state.replace("_", " ")) for name, found in able.items())
    yield FormField(
        "provider", group, "Provider", provider, "For the roles that the settings give none.", FieldKind.ONE, picks
    )
    routes = [name for name in dict.fromkeys((provider, *ready)) if name in registry.peers(provider)]
    hint = "Lanes and reviews go to these, in this order, when the first provider is at a limit."
    offered = dict.fromkeys((*routes, *(name for name in ready if registry.get(name).by_turns)))
    yield FormField("routes", group, "Routes", "\n".join(routes), hint, FieldKind.MANY, tuple(map(Pick, offered)))
    edit, full = (
        "edits its worktree freely, and asks before other commands",
        "asks nothing, and can do all that you can",
    )
    if survey.sandbox.tool:
        edit, full = "runs what it likes in its sandbox", "the same, and asks nothing where there is no sandbox"
    picks = (
        Pick(Autonomy.EDIT, edit),
        Pick(Autonomy.ASK, "asks before edits and commands, so it gets nothing done overnight"),
        Pick(Autonomy.FULL, full),
    )
    yield FormField(
        "autonomy", group, "Autonomy", Autonomy.EDIT.value, "What a lane may do unasked.", FieldKind.ONE, picks
    )
    picks = (Pick("no"), Pick("yes", "any host, and this machine's ports"))
    hint = "Beyond the model and the sandbox's hosts." if survey.sandbox.tool else "Where the provider can withhold it."
    yield FormField("network", group, "Network", "no", hint, FieldKind.ONE, picks)
    # What a lane was denied is an agent's own command. It is offered, and only the owner's choice grants it.
    notes = dict.fromkeys(survey.denied_commands, "denied in the last loop")
    recommended = dict.fromkeys(survey.suggestion.usual, "usual here") | dict.fromkeys(survey.granted, "granted before")
    picks = tuple(Pick(prefix, note) for prefix, note in (notes | recommended).items())
    hint = "Command prefixes that lanes may run unasked, besides the gate and their task's check."
    if survey.sandbox.tool:
        hint += " In a sandbox this counts only at `ask`."
    # An owner who has had the usual commands offered before and left some out need not do so again.
    chosen = survey.granted if survey.previous else recommended
    yield FormField("allow", group, "Allow", "\n".join(chosen), hint, FieldKind.MANY, picks)


def _sandbox(survey: Survey, last: Charter) -> Iterator[FormField]:
    hosts = registries(survey.root, survey.tracked, survey.git.environment)
    # What else the last charter opened was found by trying, and is found again if it is still needed.
    kept = (each for each in last.openings if each.only is None)
    openings = dict.fromkeys(map(str, (*(Opening(OpeningKind.HOST, host) for host in hosts), *kept, *survey.opened)))
    hint = "What lanes and gates may use besides their own folder: host NAME, service PORT or writable PATH."
    yield FormField("openings", "Sandbox", "Open", "\n".join(openings), hint, FieldKind.LINES)
    if survey.sandbox.tool:
        hint = "For a setup, gate or hook that passes only outside the sandbox."
        picks = (Pick("yes", "the narrowest opening that works"), Pick("no", "only say what it needs"))
        yield FormField("open-more", "Sandbox", "Open more if needed", "yes", hint, FieldKind.ONE, picks)


def _landing(survey: Survey, last: Charter) -> Iterator[FormField]:
    target, group = survey.target, "Landing"
    picks = (
        Pick(Land.LOCAL, f"move {target.branch} here, and push nothing"),
        Pick(Land.ASK, "gated batches wait for you in the inbox"),
        Pick(Land.PUSH, f"push {target.branch} to {target.remote}" if target.remote else "there is no remote"),
        Pick(Land.PR, "a pull request for each task" if target.remote else "there is no remote"),
    )
    usual = Land.PR if target.remote and (survey.facts.lands_by_pull or last.land is Land.PR) else Land.LOCAL
    yield FormField(
        "land", group, "Land", usual.value, f"How gated work reaches {target.branch}.", FieldKind.ONE, picks
    )
    if target.remote:
        merges = (Pick("no", "people merge them"), Pick("yes", "loopdeck merges those that are green"))
        yield FormField("auto-merge", group, "Auto-merge", "no", "Only for pull requests.", FieldKind.ONE, merges)
    hint = "Globs whose changes get a security review, besides the default ones and LOOP.md's."
    yield FormField("guarded-paths", group, "Guarded paths", ", ".join(last.guarded_paths), hint)
    hint = "When to close out: HH:MM in local time, a span such as 8h, or none."
    yield FormField("budget", group, "Budget", "none", hint)
