import hashlib
import json
import os

import pytest

from loopdeck.formats.returns import parse_return
from loopdeck.model.errors import Refusal
from tests.harness import deck_at, running_deck
from tests.runner.loops import add_task, closeout, configure, landed, run_through, running, statuses, write_charter
from tests.support import commit, git, loopdeck, make_repo, worktrees_of

pytestmark = pytest.mark.slow


def test_done_is_measured_from_the_command_line_to_the_closeout(tmp_path, home):
    repo = make_repo(tmp_path / "café du coin")
    add_task(repo, 1, title="--amend $(touch pwned) [b]")
    add_task(repo, 2, "[[write f2 2]][[write broken x]][[say All done.]][[next]][[run rm broken]][[say Mended.]]")
    add_task(repo, 3, "[[run cp f1 f3]]", needs=[1])
    add_task(repo, 4, "[[say It is done.]][[next]][[write f4 4]]")
    write_charter(repo)
    configure(home, f'[loop]\nsync = "cp codex/closeout-* {tmp_path}/synced"\n')
    (repo / "README.md").write_text("The owner's edit\n")
    with running_deck(repo) as cli:
        said = cli("run", "--headless").stdout
        assert cli.status()["loop"] is None and cli.status()["agents"] == []
        assert "has closed out" in cli("run", "--headless").stdout
        assert sorted(landed(repo)) == ["T-1", "T-2", "T-3", "T-4"]
        assert git(repo, "rev-list", "--count", "main") == "5"
        cli("answer", cli.item("merge")["id"], "yes")
    assert git(repo, "status", "--porcelain") == "M README.md"
    assert git(repo, "ls-tree", "--name-only", "main").split() == ["README.md", "backlog", "f1", "f2", "f3", "f4"]
    assert "--amend $(touch pwned) [b]" in git(repo, "log", "--format=%s").split("\n")
    assert set(statuses(repo).values()) == {"Done"}
    assert "T-2: gate is red" in said and "T-4 (Task 4) goes back to w3" in said
    assert (tmp_path / "synced").read_text() == closeout(repo)
    assert all(sha in closeout(repo) for sha in git(repo, "rev-list", "-4", "main~").split())
    assert len(git(repo, "worktree", "list").splitlines()) == len(git(repo, "for-each-ref").splitlines()) == 1

    lane = repo / "codex/loop1/w2"
    returned = parse_return((lane / "return.md").read_text())
    assert (returned.status, returned.task, returned.text) == ("complete", "T-2", "Mended.")
    assert returned.patch_sha256 == hashlib.sha256((lane / "candidate.patch").read_bytes()).hexdigest()
    assert (lane / "brief.md").read_text().startswith("Lane: w2 · Task: T-2 (Task 2) · Tier: routine")
    assert "T-3 (Task 3) landed as" in loopdeck(repo, "log").stdout
    assert "CandidateTaken" in {json.loads(row)["kind"] for row in loopdeck(repo, "log", "--json").stdout.splitlines()}


async def test_done_is_measured_so_a_lane_that_never_passes_is_parked_with_its_work(repo):
    add_task(repo, 1, "[[write wrong x]][[say Done.]]")
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == [] and statuses(repo) == {"T-1": "To Do"}
    assert "T-1 (Task 1) · defect" in closeout(repo)
    assert "escalated" in (repo / "codex/loop1/DECISIONS.md").read_text()
    assert (worktrees_of(repo) / "loop1-w1/wrong").exists()


async def test_twenty_tasks_leave_worktrees_bounded_by_the_lanes_and_no_branches(repo):
    for number in range(1, 21):
        add_task(repo, number)
    write_charter(repo, lanes=3)
    most = 0

    def count():
        nonlocal most
        most = max(most, len(list(worktrees_of(repo).glob("*"))))
        return watched.loop.finished

    async with running(repo) as watched:
        await watched.until(count)
    assert len(set(landed(repo))) == 20
    assert 0 < most <= 12
    assert list(worktrees_of(repo).glob("*")) == []
    assert git(repo, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


async def test_an_ignored_env_and_setup_reach_lanes_and_gates_and_are_never_committed(repo, tmp_path):
    git(repo, "branch", "-m", "trunk")
    commit(repo, {".gitignore": ".env\n", ".worktreeinclude": ".env\n"})
    git(repo, "checkout", "-q", "--detach")
    (repo / ".env").write_text("KEY=1\n")
    add_task(repo, 1, "[[run test -f installed && cp .env f1 && git add -f .env]]")
    write_charter(repo, gate="cat .env installed", setup="touch installed")
    await run_through(repo)
    assert landed(repo, "trunk") == ["T-1"]
    assert git(repo, "diff", "--name-only", "HEAD", "trunk") == "f1"


async def test_the_queue_follows_the_board_and_the_owners_commands(repo, tmp_path):
    add_task(repo, 1, f"[[until {tmp_path}/go]][[write f1 1]]")
    write_charter(repo, lanes=1)
    async with running(repo) as watched:
        await watched.deck.agents.shell("keep", ("sleep", "999"))
        for number in (2, 3, 4):
            add_task(repo, number)
        await watched.until(lambda: len(watched.loop.view().ready) == 3)
        await watched.loop.reorder("t-4", 0)
        await watched.loop.park("T-3", "not tonight")
        await watched.loop.pause()
        queue = repo / "codex/loop1/QUEUE.md"
        await watched.until(
            lambda: queue.exists() and "## Ready\n- T-4 (Task 4)\n- T-2 (Task 2)\n" in queue.read_text()
        )
        await watched.until(lambda: statuses(repo)["T-1"] == "In Progress")
        with pytest.raises(Refusal, match="T-9"):
            await watched.loop.hold("T-9")
        (tmp_path / "go").touch()
        await watched.loop.resume()
        await watched.closed()
        assert [agent.spec.name for agent in watched.deck.agents.views()] == ["keep"]
    assert landed(repo) == ["T-1", "T-4", "T-2"]


async def test_no_work_is_lost_in_an_emergency_stop_which_ends_the_gate(repo, tmp_path):
    add_task(repo, 1)
    write_charter(repo, gate=f"echo $$ >{tmp_path}/p; mv {tmp_path}/p {tmp_path}/pid; exec sleep 999")
    async with running(repo) as watched:
        await watched.until((tmp_path / "pid").exists)
        assert len(await watched.deck.review.outputs()) == 1
        await watched.loop.emergency_stop()
        await watched.closed()
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
    assert landed(repo) == []
    assert str(worktrees_of(repo) / "loop1-w1") in closeout(repo)
    assert (worktrees_of(repo) / "loop1-w1/f1").exists()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (None, "loopdeck prepare"),
        ({"host": "another-machine"}, "runs on another-machine"),
        ({"land": "push"}, "no remote"),
        ({"target": "release"}, "no branch named release"),
        ({"provider": "claud"}, "claud"),
    ],
)
async def test_a_loop_that_cannot_run_says_why_and_starts_nothing(repo, keys, cause):
    add_task(repo, 1)
    keys is None or write_charter(repo, **keys)
    async with deck_at(repo) as deck:
        with pytest.raises(Refusal, match=cause):
            await deck.loop.run()
        assert deck.loop.view() is None and not deck.agents.views()


def test_the_controls_work_from_the_command_line(repo, tmp_path):
    add_task(repo, 1, f"[[until {tmp_path}/go]][[write f1 1]]")
    add_task(repo, 2, needs=[1])
    write_charter(repo)
    with running_deck(repo) as cli:
        assert "No loop is running" in cli("pause", check=False).stderr
        assert cli("overnight", "--until", "25:00", check=False).returncode == 2
        assert "holds for the next" in cli("overnight").stdout
        cli("run")
        cli("pause")
        loop = cli.status()["loop"]
        assert (loop["state"], loop["overnight"], loop["hold"], loop["ready"]) == ("paused", True, ["T-2"], [])
        cli("resume")
        cli("close-out")
        (tmp_path / "go").touch()
        cli("run", "--headless")
    assert landed(repo) == ["T-1"]


def test_the_queue_is_steered_from_the_command_line(repo):
    for number in range(1, 5):
        add_task(repo, number, "[[until never]]")
    write_charter(repo, lanes=1)
    with running_deck(repo) as cli:
        cli("run")
        cli("reorder", "t-4")
        cli("hold", "t-2")
        cli("park", "t-1", "Not tonight")
        cli("amend", "Add nothing.", "--lanes", "2")
        loop = cli.status()["loop"]
        assert ([lane["task"] for lane in loop["lanes"]], loop["hold"]) == (["T-4", "T-3"], ["T-2"])
        assert "Not tonight" in loop["notes"]["T-1"]
        cli("retry", "t-2")
        assert cli.status()["loop"]["ready"] == ["T-2"]


async def test_a_lanes_words_reach_its_return_however_seldom_the_files_are_written(repo, monkeypatch):
    monkeypatch.setattr("loopdeck.runner.engine.FILES_REST_S", 3600)
    add_task(repo, 1, "[[write f1 1]][[say It rounds to cents now.]]")
    write_charter(repo)
    await run_through(repo)
    returned = parse_return((repo / "codex/loop1/w1/return.md").read_text())
    assert returned.status == "complete" and "It rounds to cents now." in returned.text
