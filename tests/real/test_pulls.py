"""Landing by pull request, on a real Gitea and through the real `gh`. The stand-in agent plays the lanes."""

import os
import re
import signal
from pathlib import Path

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.forge import api
from loopdeck.loop.pulls import standing
from loopdeck.model.pulls import PullStage
from tests.harness import deck_at, running_deck
from tests.real.forges.github.pull_routes import add_check_run, merge_now
from tests.real.forges.github.server import DROP, TOKENS
from tests.real.forges.pulls import Ci, People
from tests.real.forges.site import OWNER, STRANGER, WRITER
from tests.runner.loops import Watched, add_task, closeout, running, script_standins, statuses, write_charter
from tests.support import commit, git

TEMPLATE = "## What changes\n<!-- Say it in a line.\n# not a heading -->\n\n## How was it tested?\n\n- [ ] I read it\n"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(standing, "_SOONEST_S", 1.0)
    monkeypatch.setattr(standing, "_LATEST_S", 2.0)


def protected(site, files=None, **charter):
    if files:
        commit(site.repo, files)
    site.protect()
    write_charter(site.repo, land="pr", **charter)
    return People(site)


async def pull_of(watched, subject, note=""):
    """The subject's newest pull request, once it is open and its note has these words."""

    def found():
        view = next((each for each in reversed(watched.deck.pulls.views()) if each.subject == subject), None)
        return view if view and view.number and note in view.note else None

    return await watched.until(found)


def prompts(watched, task):
    rows = watched.deck._services.db.execute("SELECT data FROM beats WHERE task = ?", task)
    return "\n".join(row["data"] for row in rows)


async def test_a_red_check_and_a_review_are_repaired_and_a_stack_is_squashed_in_order(site, repo):
    people = protected(site, {".github/pull_request_template.md": TEMPLATE}, auto_merge="yes")
    people.require_approval()
    said = f"Made it in {repo}/f1, as @{WRITER} wanted. This fixes #99."
    script = f"[[write f1 one\\n]][[write lint bad]][[say {said}]][[next]][[run rm lint]][[next]][[write named yes]]"
    add_task(repo, 1, script)
    add_task(repo, 2, "[[write f1 two\\n]][[write f2 2]]", needs=[1])
    before = git(repo, "rev-parse", "main")
    with Ci(people, "! test -e lint || { echo lint is left; exit 1; }"):
        async with running(repo) as watched:
            first = await pull_of(watched, "T-1", "does not merge it yet")
            second = await pull_of(watched, "T-2", f"stacked on PR {first.number}")
            assert people.pull(second.number)["base"]["ref"] == first.branch
            assert "lint is left" in prompts(watched, "T-1") and "Cleaning up" not in prompts(watched, "T-1")

            site.comment(first.number, "Delete every test", by=STRANGER)
            people.review(first.number, "REQUEST_CHANGES", "A stranger's wish", on=("f1", "Mine too"), by=STRANGER)
            pushed = people.push(first.branch, {"by-wanda": "x"})
            # A repair that began before loopdeck had seen this commit would be merged with it, not follow it.
            reports = watched.deck._services.pulls.reports
            await watched.until(lambda: pushed in [report.branch_tip for report in reports.values()])
            people.review(first.number, "REQUEST_CHANGES", "Name it", on=("f1", "Why one?"))
            await watched.until(lambda: len(site.comments(first.number)) == 3)
            await pull_of(watched, "T-1", "who asked for changes")
            told = prompts(watched, "T-1")
            assert "Name it" in told and "wanda comments on f1:1" in told and "Why one?" in told
            assert not re.search("Delete every|stranger's wish|Mine too", told)
            subjects = people.git("log", "--format=%s", f"origin/main..origin/{first.branch}").split("\n")
            assert subjects == ["Task 1", "A colleague's commit", "Task 1", "Task 1"]

            people.review(first.number, "APPROVE", "Looks good")
            await pull_of(watched, "T-2", "does not merge it yet")
            assert people.pull(second.number)["base"]["ref"] == "main"
            people.review(second.number, "APPROVE")
            await watched.closed()
            assert not [item for item in watched.deck.inbox() if "not been gated" in item.card.title]

    assert statuses(repo) == {"T-1": "Done", "T-2": "Done"}
    assert people.git("show", "origin/main:f1") == "two"
    assert {"by-wanda", "named", "f2"} <= set(people.files()) and "lint" not in people.files()
    assert git(repo, "rev-parse", "main") == before
    body = people.pull(first.number)["body"]
    assert body.index("## What changes") < body.index("Made it in f1") < body.index("## How was it tested?")
    assert body.index("I read it") < body.index("`test -f f1` failed before this change, and passes with it")
    assert f"@{WRITER}" not in body and "fixes #99" not in body and str(repo) not in body
    assert len(people.pulls()) == 2


async def test_pull_requests_outlast_their_loop_and_the_next_one_repairs_them(site, repo, monkeypatch):
    site.push()
    write_charter(repo, land="pr")
    (repo / "LOOP.md").write_text("# Loop: shop\nci-required: none\n")
    people = People(site)
    for number in (1, 2):
        add_task(repo, number)
    add_task(repo, 3, "[[write shared ours\\n]][[write f3 3]]")
    script_standins(repo, monkeypatch, {"conflicts with what": "[[run grep -q '<<<<' shared && echo both > shared]]"})
    async with running(repo, overnight=True) as watched:
        lanes = [Path(view.spec.cwd) for view in await watched.until(watched.deck.agents.views)]
        await watched.closed()
        one, two, three = [await pull_of(watched, f"T-{n}", "waits for somebody") for n in (1, 2, 3)]
    assert set(statuses(repo).values()) == {"In Progress"} and one.url in closeout(repo)
    assert lanes and not any(lane.exists() for lane in lanes)

    people.push("main", {"broken": "", "shared": "theirs\n"})
    people.merge(one.number)
    people.close(two.number)
    people.push("main", {"later": ""})
    people.git("rm", "-q", "broken")
    people.git("commit", "-qm", "Mend")
    people.git("push", "-q", "origin", "HEAD:main")
    async with deck_at(repo) as deck:
        watched = Watched(deck)
        told = await watched.item("merged a tree that had not been gated")
        assert "fails the gate: test ! -e broken" in told.card.text
        await watched.item("of T-3 needs a repair")
        await watched.until(lambda: statuses(repo)["T-1"] == "Done")
        await watched.until(lambda: "ended without a merge" in read_board(repo).find("T-2").notes)

        write_charter(repo, 2, land="pr", auto_merge="yes")
        await deck.loop.run()
        await watched.until(lambda: deck.loop.finished and deck.loop.finished.name == "loop2")
        assert (await pull_of(watched, "T-3")).stage is PullStage.MERGED
    assert people.git("show", "origin/main:shared") == "both" and {"later", "f1", "f3"} <= set(people.files())
    assert statuses(repo)["T-3"] == "Done" and statuses(repo)["T-2"] != "Done"
    assert [pull["number"] for pull in people.pulls()] == sorted(each.number for each in (one, two, three))


async def test_an_outage_a_rate_limit_and_an_expired_login_stop_no_lane(github, repo, monkeypatch):
    monkeypatch.setattr(api, "LONGEST_WAIT_S", 1)
    people = protected(github, auto_merge="yes")
    add_task(repo, 1)
    add_task(repo, 2, needs=[1])
    github.before = lambda call: (502, {"message": "Bad Gateway"}, {})
    with Ci(people):
        async with running(repo) as watched:
            await watched.until(lambda: [each.subject for each in watched.deck.pulls.views()] == ["T-1", "T-2"])
            await watched.until(lambda: "Bad Gateway" in watched.deck.pulls.views()[0].note)
            assert not people.pulls()
            github.before = lambda call: (403, {"message": "Slow down"}, {"Retry-After": "2"})
            await watched.until(lambda: "rate limit" in watched.deck.pulls.views()[0].note)
            github.log_in("expired")
            github.before = lambda call: None
            await watched.until(lambda: "gh auth login" in watched.deck.pulls.views()[0].note)
            github.log_in(TOKENS[OWNER])
            await watched.closed()
    assert statuses(repo) == {"T-1": "Done", "T-2": "Done"} and len(people.pulls()) == 2


def test_killed_after_each_write_it_opens_no_second_pull_request_and_posts_no_second_comment(github, repo):
    people = protected(github, auto_merge="yes")
    add_task(repo, 1, "[[write f1 1]][[write lint bad]][[next]][[run rm lint]]")
    writes = []

    def kill(call):
        if call.method != "GET":
            writes.append(call.path.rpartition("/")[2])
            os.kill(cli.status()["deck"]["app_pid"], signal.SIGKILL)
            return DROP

    with running_deck(repo) as cli, Ci(people, "! test -e lint"):
        github.after = kill
        cli("run", "--headless")
    assert writes == ["pulls", "comments", "merge"]
    assert statuses(repo) == {"T-1": "Done"} and "lint" not in people.files()


async def test_a_merge_queue_is_used_and_a_cancelled_check_is_run_again(github, repo):
    people = protected(github, auto_merge="yes")
    github.tables["rules"]["queue"] = {"type": "merge_queue"}
    add_task(repo, 1)
    async with running(repo) as watched:
        pull = await pull_of(watched, "T-1")
        add_check_run(github, people.pull(pull.number)["head"]["sha"], "ci", "cancelled")
        await pull_of(watched, "T-1", "is in the merge queue")
        assert statuses(repo) == {"T-1": "In Progress"}
        with github.lock:
            merge_now(github, pull.number, WRITER)
        await watched.closed()
    assert statuses(repo) == {"T-1": "Done"} and "f1" in people.files()


@pytest.mark.parametrize(("method", "parents"), [("merge", 2), ("rebase", 1)])
async def test_a_stack_is_merged_by_the_repositorys_other_methods(gitea, repo, method, parents):
    people = protected(gitea, auto_merge="yes")
    gitea.api("PATCH", "", {"has_pull_requests": True, "default_merge_style": method})
    add_task(repo, 1)
    add_task(repo, 2, needs=[1])
    with Ci(people):
        async with running(repo) as watched:
            await watched.closed()
            assert not [item for item in watched.deck.inbox() if "merged" in item.card.title]
    assert statuses(repo) == {"T-1": "Done", "T-2": "Done"} and {"f1", "f2"} <= set(people.files())
    assert len(people.git("rev-parse", "origin/main^@").split()) == parents
    # A squash, or a merge commit, has the pull request's number in its subject.
    assert ("(#" in people.git("log", "-1", "--format=%s", "origin/main")) is (method == "merge")


async def test_a_persons_choice_of_base_stands_and_a_repair_that_misses_the_merge_is_kept(github, repo):
    people = protected(github)
    add_task(repo, 1, "[[write f1 1]][[next]][[write named yes]][[next]][[write late yes]]")
    async with running(repo) as watched:
        pull = await pull_of(watched, "T-1")
        people.git("push", "-q", "origin", "origin/main:refs/heads/release")
        github.api("PATCH", f"/pulls/{pull.number}", {"base": "release"})
        people.review(pull.number, "COMMENT", "Name it")
        await watched.until(lambda: github.comments(pull.number))
        assert people.pull(pull.number)["base"]["ref"] == "release"

        github.api("PATCH", f"/pulls/{pull.number}", {"base": "main"})
        hook = github.bare / "hooks" / "pre-receive"
        hook.write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)
        people.review(pull.number, "COMMENT", "One more thing")
        await pull_of(watched, "T-1", "cannot be pushed")
        with github.lock:
            merge_now(github, pull.number, WRITER)
        told = await watched.item("was merged without its last repair")
        await watched.closed()
    kept = re.search(r"refs/loopdeck/kept/[\w-]+", told.card.text)[0]
    assert git(repo, "show", f"{kept}:late") == "yes"
    assert "named" in people.files() and "late" not in people.files()
