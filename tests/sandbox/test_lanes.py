"""Whole loops whose lanes are in sandboxes, with the stand-in agent."""

import json
import os

import pytest

from loopdeck.model.charter import Charter
from loopdeck.model.sandbox import SandboxTool
from loopdeck.runner.sandboxes import gates_at_once
from loopdeck.store.settings import Settings
from tests.runner.loops import add_task, closeout, configure, landed, run_through, script_standins, write_charter
from tests.runner.loops import running as loop_running
from tests.sandbox.helpers import ELSEWHERE, fetch, needs_bubblewrap, running, web_server
from tests.support import commit, git, worktrees_of

pytestmark = needs_bubblewrap


def asks_for(*commands):
    """Outside a sandbox each of these would be a permission dialog."""
    return " ".join(f"[[permit {command} ]]" for command in commands)


def kept(repo):
    return git(repo, "for-each-ref", "--format=%(refname)", "refs/loopdeck/kept").split()


async def test_your_setup_is_yours_a_lane_does_anything_in_its_worktree_and_nothing_outside(repo, home):
    commit(repo, {".gitignore": "*.gen\n"})
    # An ignored file that the task names would need the owner, so `made.gen` is not spelled out.
    inside = ("for n in 1 2; do echo $n >part$n; done", "echo x >.envrc; touch .bashrc $(echo made).gen forced.gen")
    git_work = ("git add -f forced.gen .envrc && git commit -qm Parts", "git log -1 --format=%s >f1")
    outside = (f"echo x >{repo}/README.md", "echo x >~/diary", "git config user.name Lane; git branch -f other")
    add_task(repo, 1, asks_for(*inside, *git_work, *outside, f"setsid sleep 600.{os.getpid()} >/dev/null 2>&1 &"))
    write_charter(repo, sandbox="yes")
    said = await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"] and "denial" not in said and "run in a sandbox" in said
    assert git(repo, "show", "--format=", "--name-only").split() == [".envrc", "f1", "forced.gen", "part1", "part2"]
    assert (repo / "f1").read_text() == "Parts\n" and (repo / "README.md").read_text() == "# Shop\n"
    assert not (home / "diary").exists() and git(repo, "config", "user.name") == "Dev"
    assert git(repo, "branch", "--format=%(refname:short)") == "main" and not running(f"600.{os.getpid()}")
    assert f"kept T-1 from writing to {repo}/README.md. `[sandbox] writable = " in closeout(repo)
    assert [path.name for path in home.glob(".local/state/loopdeck/decks/*/sandboxes/*/*")] == ["refused.jsonl"]


@pytest.mark.parametrize("last", ["touch f1", "touch other"], ids=["landed", "parked"])
async def test_no_work_is_lost_from_a_lanes_stashes_and_branches(repo, last):
    git(repo, "stash", "store", git(repo, "commit-tree", "-p", "HEAD", "-p", "HEAD", "-m", "Mine", "HEAD^{tree}"))
    stashes = ("echo first >README.md; git stash -q", "echo second >new; git stash -qu")
    branch = "git switch -qc idea && echo third >idea && git add -A && git commit -qm Idea && git switch -qd main"
    add_task(repo, 1, asks_for(*stashes, branch, last))
    write_charter(repo, sandbox="yes")
    await run_through(repo, overnight=True)
    assert landed(repo) == (["T-1"] if last == "touch f1" else [])
    saved = git(repo, "log", "-p", "-m", "--format=", *kept(repo))
    assert all(f"+{word}" in saved for word in ("first", "second", "third"))
    assert all(ref in closeout(repo) for ref in kept(repo))
    assert len(git(repo, "stash", "list").splitlines()) == 1 and not git(repo, "branch", "--list", "idea")


async def test_a_lanes_git_follows_its_worktree_to_a_new_base(repo):
    commit(repo, {"code.py": "x = 0\n"})
    first = "echo 'x = 1' >code.py; git commit -qam One; touch f1"
    repair = "echo 'x = 3' >code.py; git log --format=%s >log; git diff --name-only main >differs"
    add_task(repo, 1, f"[[until go]] {asks_for(first)} [[next]] {asks_for(repair)}")
    write_charter(repo, sandbox="yes")
    async with loop_running(repo, overnight=True) as watched:
        await watched.until(lambda: "w1 has started" in watched.story())
        commit(repo, {"code.py": "x = 2\n"}, "The owner's")
        (worktrees_of(repo) / "loop1-w1/go").touch()
        await watched.closed()
    assert (repo / "log").read_text().startswith("The owner's\n") and (repo / "differs").read_text() == "code.py\n"


@pytest.mark.parametrize("network", ["no", "yes"])
async def test_a_lane_reaches_the_decks_tools_and_what_was_opened_and_no_more(repo, home, network):
    with web_server(ELSEWHERE, "listed") as listed, web_server("127.0.0.3", "far") as far, web_server() as database:
        configure(home, f"[sandbox]\nhosts = '{ELSEWHERE}'\nservices = 'localhost:{database.server_port}'\n")
        tries = [f"{fetch(each.url)} >>f1" for each in (listed, far, database)]
        add_task(repo, 1, asks_for(*tries) + f" [[tool report_finding {json.dumps({'title': 'Seen'})}]]")
        write_charter(repo, sandbox="yes", network=network, priorities="id:T-1")
        said = await run_through(repo, overnight=True)
    assert (repo / "f1").read_text().split() == ["listed", *(["far"] if network == "yes" else []), "hello"]
    assert (f'`[sandbox] hosts = ["{far.place}"]`' in closeout(repo)) == (
        network == "no"
    ) and "finding: T-1 Seen" in said


async def test_a_reviewer_runs_the_tests_in_a_copy_of_its_own(repo, monkeypatch):
    commit(repo, {".gitignore": "tool\n"})
    review = f"[[permit ./tool && echo x >{repo}/README.md ]] [[say VERDICT: PASS\\nCriterion 1: met - I ran it]]"
    script_standins(repo, monkeypatch, {"You are the reviewer": review})
    add_task(repo, 1, check="")
    write_charter(repo, sandbox="yes", setup="echo 'test -f f1' >tool; chmod +x tool")
    said = await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"] and "denial" not in said
    # It got as far as the write only because `setup` had run and the test passed.
    assert f"from writing to {repo}/README.md" in closeout(repo) and (repo / "README.md").read_text() == "# Shop\n"


async def test_at_ask_a_lane_still_asks(repo):
    add_task(repo, 1, asks_for("touch f1"))
    write_charter(repo, sandbox="yes", autonomy="ask")
    async with loop_running(repo) as watched:
        assert (await watched.item("touch f1")).card.kind == "permission"


async def test_a_checkout_hook_runs_in_the_sandbox(repo):
    (repo / ".git/hooks/post-checkout").write_text(f"#!/bin/sh\necho $3 >hooked; touch {repo}/escaped\n")
    (repo / ".git/hooks/post-checkout").chmod(0o755)
    add_task(repo, 1, "[[run mv hooked f1]]")
    write_charter(repo, sandbox="yes")
    await run_through(repo)
    assert (repo / "f1").read_text() == "1\n" and not (repo / "escaped").exists()


@pytest.mark.parametrize(("cores", "gates"), [(1, 1), (2, 2), (8, 4), (64, 8)])
def test_gates_at_once_follow_the_cores_only_where_gates_cannot_meet(monkeypatch, cores, gates):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(cores)))

    def count(tool=SandboxTool.BUBBLEWRAP, **settings):
        return gates_at_once(Settings.model_validate(settings), Charter("shop", 1, ("true",)), tool)

    assert (count(), count(None), count(SandboxTool.MACOS), count(sandbox={"services": 5432})) == (gates, 1, 1, 1)
    assert count(None, loop={"gates_at_once": 3}) == 3
