"""Turns a charter and the settings into a loop's record and policy, or says why it cannot run. This blocks."""

from __future__ import annotations

import itertools
import secrets
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from loopdeck.agents import health
from loopdeck.agents.sandboxing import can_hold, check_unattended
from loopdeck.board.offers import waiting
from loopdeck.board.sources import task_source
from loopdeck.formats import layout
from loopdeck.formats.charter import read_charter
from loopdeck.formats.loopmd import read_loopmd
from loopdeck.formats.standing import read_standing
from loopdeck.loop.policy import MINUTE, Policy, Route
from loopdeck.model.charter import Charter, Land, LoopFacts
from loopdeck.model.errors import Refusal
from loopdeck.model.loop import LaneRole
from loopdeck.model.provider import Readiness
from loopdeck.model.sandbox import OpeningKind, SandboxTool
from loopdeck.model.states import Autonomy
from loopdeck.providers import registry
from loopdeck.repo.git import Git, is_repository
from loopdeck.repo.ignored import hide
from loopdeck.repo.target import find_target
from loopdeck.runner import sandboxes
from loopdeck.runner.record import RunRecord
from loopdeck.sandbox.availability import Availability
from loopdeck.store.settings import Settings
from loopdeck.store.settings.loop import RouteSettings
from loopdeck.workflows.forge_target import on_forge
from loopdeck.workflows.hosts import check_host


def find_charter(root: Path, path: str = "") -> Charter:
    found = Path(path) if path else layout.newest_charter(root)
    if found is None:
        raise Refusal(f"There is no charter in {root / 'codex'}. Write one with `loopdeck prepare`.")
    return read_charter(found)


def open_loop(root: Path, charter: Charter, settings: Settings, env: Mapping[str, str]) -> tuple[RunRecord, Policy]:
    check_host(charter.name, charter.host)
    if not is_repository(root):
        raise Refusal(f"{root} is not a git repository, and a loop lands commits. Run `git init` and commit first.")
    facts, standing = read_loopmd(root), read_standing(charter)
    tracker = facts.tracker_for(charter)
    board = task_source(root, tracker).read()
    target = find_target(Git(root, env), charter.target or facts.landing_branch)
    land = charter.land or (Land.PR if facts.lands_by_pull else Land.PUSH if target.remote else Land.LOCAL)
    target, of_forge = on_forge(Git(root, env), target) if land is Land.PR else (target, [])
    if land is Land.PUSH and not target.remote:
        raise Refusal("The charter says `land: push`, but there is no remote. Add one, or write `land: local`.")
    loop, sandbox = settings.loop, sandboxes.availability(settings, env, charter)
    usable = routes(charter, settings, env)
    for route in itertools.chain(*usable.values()):
        check_unattended(registry.get(route.provider), route.autonomy, sandbox.tool)
    policy = Policy(
        name=charter.name,
        gate=charter.gate,
        routes=usable,
        not_ready=_not_ready(charter, usable[LaneRole.WORKER], settings, env),
        lanes=charter.lanes,
        land=land,
        auto_merge=charter.auto_merge and land is Land.PR,
        lane_gate=tuple(filter(None, [charter.lane_gate or loop.lane_gate])),
        gates_at_once=sandboxes.gates_at_once(settings, charter, sandbox.tool),
        reviewers_run_tests=sandbox.tool is SandboxTool.BUBBLEWRAP,
        red_at_base=(*charter.red_commands, *charter.red_tests),
        review_commands=loop.review,
        watch_ci=bool(facts.ci_status),
        max_findings=loop.max_findings,
        reserve_pct=loop.reserve_pct,
        budget=charter.budget,
        spending_cap_usd=loop.spending_cap_usd,
        silence_s=loop.silence_minutes * MINUTE,
        background_s=loop.background_minutes * MINUTE,
        tripwire_s=loop.tripwire_minutes * MINUTE,
        owner_wait_s=loop.owner_wait_minutes * MINUTE,
    )
    where = f"{target.branch}, and is pushed to {target.remote}" if land is Land.PUSH else target.branch
    asks = " on your word" if land is Land.ASK else ""
    if land is Land.PR:
        merger = "loopdeck merges when it is green" if charter.auto_merge else "waits for people to merge it"
        where = f"{target.remote}/{target.branch} by a pull request, which {merger}"
    notices = (
        f"Work that passes `{' && '.join(charter.gate)}` lands on {where}{asks}.",
        *of_forge,
        *_sandbox_notices(sandbox, charter, policy),
        *_route_notices(policy),
        *charter.unhonoured,
        *facts.unhonoured,
        *filter(None, [standing.problem, waiting(board.offers)]),
        *(
            f"{problem.path}{'' if tracker.is_forge else ' is left out'}: {problem.message}"
            for problem in board.problems
        ),
        *_ci_notices(facts, land),
    )
    hide(root, root / "codex")
    worktrees = str(settings.worktree_root(root).resolve())
    return RunRecord(
        f"{charter.name}-{secrets.token_hex(3)}",
        charter,
        facts,
        target,
        worktrees,
        standing.allow,
        notices,
        sandbox.tool,
    ), policy


def _ci_notices(facts: LoopFacts, land: Land) -> Iterator[str]:
    if facts.ci_required and not facts.ci_status and land is not Land.PR:
        yield "LOOP.md: the `ci-required` checks are not watched. Add a `ci-status` command to have them watched."


def _sandbox_notices(sandbox: Availability, charter: Charter, policy: Policy) -> Iterator[str]:
    if sandbox.tool is None:
        yield sandbox.warning
        return
    yield f"Lanes and gates run in a sandbox, {'with' if charter.network else 'without'} the open network."
    for name in dict.fromkeys(route.provider for routes in policy.routes.values() for route in routes):
        if not can_hold(sandbox.tool, registry.get(name)):
            yield f"No sandbox for {name} on this machine: its agents ask before commands. Another provider has one."
    for opening in charter.openings:
        if opening.kind is OpeningKind.OUTSIDE:
            yield f"No sandbox for {opening.only}, as the loop's file says."


def _not_ready(
    charter: Charter, workers: tuple[Route, ...], settings: Settings, env: Mapping[str, str]
) -> dict[str, str]:
    named = () if settings.loop.roles.worker else filter(None, (charter.provider, *charter.routes))
    dropped = {registry.get(name).name for name in named} - {route.provider for route in workers}
    checked = {name: health.check(settings, env, name) for name in sorted(dropped)}
    return {name: found.fix or found.state.value for name, found in checked.items()}


def _route_notices(policy: Policy) -> Iterator[str]:
    for provider, why in policy.not_ready.items():
        yield f"{provider} is not ready, so this loop goes without it: {why}"
    providers = list(dict.fromkeys(route.provider for route in policy.routes_for(LaneRole.WORKER)))
    if len(providers) > 1:
        yield f"Lanes run on {', then '.join(providers)}. {policy.reserve_pct:g}% of each limit is kept for you."
    if policy.spending_cap_usd:
        yield f"It closes out at ${policy.spending_cap_usd:.2f}. Providers that report no dollars do not count."


def routes(charter: Charter, settings: Settings, env: Mapping[str, str]) -> dict[LaneRole, tuple[Route, ...]]:
    roles = settings.loop.roles
    usual = charter.provider or next((each.provider for each in roles.worker if each.provider), "")
    usual = registry.get(usual or health.pick(settings, env)).name

    def writing(route: RouteSettings) -> Route:
        provider = registry.get(route.provider or usual)
        model = route.model or settings.of(provider.name).model
        group = provider.limits.group(health.install(settings, env, provider), model)
        return Route(provider.name, route.model, route.effort, charter.autonomy or route.autonomy, group or "default")

    def reading(route: RouteSettings) -> Route:
        return replace(writing(route), autonomy=Autonomy.PLAN)

    def harder(route: Route) -> Route:
        return route if route.effort or settings.of(route.provider).effort else replace(route, effort="high")

    offered = list(dict.fromkeys(registry.get(name).name for name in (usual, *charter.routes)))
    peers = offered if charter.routes else registry.peers(usual)
    workers = tuple(map(writing, roles.worker or [RouteSettings(provider=name) for name in offered]))
    asked = list(dict.fromkeys([*(route.provider for route in workers), *(() if roles.reviewer else peers)]))
    with ThreadPoolExecutor() as pool:
        found = dict(zip(asked, pool.map(lambda name: health.check(settings, env, name), asked), strict=True))
    ready = [name for name in asked if found[name].state is Readiness.READY]
    if not any(route.provider in ready for route in workers):
        name = workers[0].provider
        raise Refusal(f"Lanes cannot start: {name} is not ready. {found[name].fix} Or change the charter's provider.")
    if not roles.worker:
        workers = tuple(route for route in workers if route.provider in ready)
    seniors = tuple(map(writing, roles.senior)) or workers
    reviewers = roles.reviewer or tuple(RouteSettings(provider=name) for name in ready)
    return {
        LaneRole.WORKER: workers,
        LaneRole.SENIOR: seniors,
        LaneRole.ESCALATION: tuple(map(writing, roles.senior_escalation)) or tuple(map(harder, seniors)),
        LaneRole.REVIEWER: tuple(map(reading, reviewers)),
        LaneRole.SCOUT: tuple(map(reading, roles.scout)),
    }


def is_unchanged(charter: Charter) -> bool:
    try:
        return read_charter(Path(charter.path)).sha256 == charter.sha256
    except Refusal:
        return False
