import sys

import pytest

from loopdeck.runner import perform
from tests.runner.loops import (
    add_remote,
    add_task,
    closeout,
    configure,
    landed,
    run_through,
    running,
    someone_pushes,
    statuses,
    write_charter,
)
from tests.support import commit, git, worktrees_of

pytestmark = pytest.mark.slow


def logging_gate(tmp_path, command="true"):
    """A gate that writes down each tree that it passes."""
    return f"{command} && git rev-parse 'HEAD^{{tree}}' >>{tmp_path}/passed"


def was_gated(repo, tmp_path, revision="main"):
    return git(repo, "rev-parse", f"{revision}^{{tree}}") in (tmp_path / "passed").read_text().split()


async def test_what_lands_is_what_was_gated_when_two_candidates_are_green_alone_and_red_together(repo, tmp_path):
    for number in (1, 2):
        add_task(
            repo, number, f"[[run touch {tmp_path}/{number}]][[until {tmp_path}/{3 - number}]][[write f{number} x]]"
        )
    write_charter(repo, gate=logging_gate(tmp_path, "! (test -f f1 && test -f f2)"))
    await run_through(repo)
    assert len(landed(repo)) == 1 and was_gated(repo, tmp_path)
    assert sorted(statuses(repo).values()) == ["Done", "To Do"]


async def test_what_lands_is_what_was_gated_when_the_owner_commits_during_the_gate(repo, tmp_path):
    add_task(repo, 1)
    once = f"(mkdir {tmp_path}/once && cd {repo} && touch mine && git add mine && git commit -qm Mine || true)"
    write_charter(repo, gate=logging_gate(tmp_path, once), lane_gate="true")
    assert "has moved" in await run_through(repo)
    assert git(repo, "log", "--format=%s").split("\n") == ["Task 1", "Mine", "Start"]
    assert was_gated(repo, tmp_path)


async def test_a_conflict_goes_back_to_its_lane_on_the_new_base_until_its_markers_are_gone(repo):
    add_task(repo, 1, f"[[until {worktrees_of(repo)}/loop1-w2]][[write f1 1]][[write README.md one]]")
    resolve = "[[run grep -q '<<<<<<<' README.md && cat f1 f2 >README.md]]"
    add_task(
        repo, 2, f"[[until {repo}/f1]][[write f2 2]][[write README.md two]][[next]][[say Resolved.]][[next]]{resolve}"
    )
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == ["T-1", "T-2"]
    assert (repo / "README.md").read_text() == "1\n2\n"


async def test_no_work_is_lost_and_a_collision_with_the_owners_edit_holds_only_that_task(repo):
    add_task(repo, 1, "[[write f1 1]][[write README.md lane]]")
    add_task(repo, 2)
    write_charter(repo)
    (repo / "README.md").write_text("mine\n")
    async with running(repo) as watched:
        item = await watched.item("T-1 cannot land")
        await watched.until(lambda: statuses(repo)["T-2"] == "Done")
        assert "README.md" in item.card.text and (repo / "README.md").read_text() == "mine\n"
        # With its lane closed, the candidate still lands, and is Done only then.
        await watched.deck.agents.close("w1")
        assert statuses(repo)["T-1"] == "In Progress"
        item = await watched.item("T-1 cannot land")
        git(repo, "checkout", "README.md")
        await watched.deck.answer(item.id, "yes")
        await watched.closed()
    assert landed(repo) == ["T-2", "T-1"] and statuses(repo)["T-1"] == "Done"


async def test_what_lands_is_what_was_gated_after_losing_a_push_race(repo, tmp_path):
    remote = add_remote(repo)
    git(tmp_path, "clone", "-q", str(remote), "rival")
    theirs = commit(tmp_path / "rival", {"theirs": "t\n"})
    # The rival pushes between loopdeck's look at the remote and its own push.
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/pre-push").write_text(f"#!/bin/sh\nenv -u GIT_DIR git -C {tmp_path}/rival push -q || true\n")
    (repo / ".git/hooks/pre-push").chmod(0o755)
    add_task(repo, 1, "[[write f1 1]][[run git commit -qam x --allow-empty; git push origin HEAD:refs/heads/sly]]")
    write_charter(repo, gate=logging_gate(tmp_path), land=None)
    assert "Not pushed" in await run_through(repo)
    assert git(remote, "for-each-ref", "--format=%(refname) %(objectname)") == "refs/heads/main " + git(
        repo, "rev-parse", "main"
    )
    assert git(remote, "rev-parse", "main^2") == theirs and landed(remote) == ["T-1"]
    assert was_gated(remote, tmp_path)


async def test_the_owners_own_commits_are_pushed_only_on_their_word_and_red_ci_makes_a_task(repo):
    remote = add_remote(repo)
    before = git(remote, "rev-parse", "main")
    commit(repo, {"LOOP.md": "# Loop: shop\nci-status: test -n {sha} && echo failure\n"}, "Private thought")
    add_task(repo, 1)
    add_task(repo, 2, "[[run cp f1 f2]]", needs=[1])
    write_charter(repo, land="push")
    async with running(repo) as watched:
        await watched.until(lambda: statuses(repo)["T-2"] == "Done")
        item = await watched.item("Private thought")
        assert git(remote, "rev-parse", "main") == before
        await watched.deck.answer(item.id, "yes")
        await watched.until(lambda: "T-3" in statuses(repo))
    assert landed(remote) == ["T-1", "T-2"]
    assert "Fix CI after" in next(repo.glob("backlog/tasks/t-3*")).read_text()


async def test_a_refused_push_holds_only_the_push(repo):
    remote = add_remote(repo)
    someone_pushes(remote, {"theirs": "t\n"})
    (remote / "hooks/pre-receive").write_text("#!/bin/sh\necho protected branch; exit 1\n")
    (remote / "hooks/pre-receive").chmod(0o755)
    add_task(repo, 1)
    write_charter(repo, land="push")
    await run_through(repo)
    assert landed(repo) == ["T-1"] and landed(remote) == [] and statuses(repo) == {"T-1": "Done"}
    assert "protected branch" in closeout(repo)


async def test_under_ask_batches_stack_on_a_staging_ref_until_the_owner_merges(repo):
    add_task(repo, 1)
    add_task(repo, 2, "[[run cp f1 f2]]", needs=[1])
    write_charter(repo, land="ask")
    async with running(repo) as watched:
        item = await watched.item("Merge T-1, T-2")
        assert "+++ b/f2" in item.card.diff
        assert landed(repo) == [] and landed(repo, "refs/loopdeck/staging/loop1") == ["T-1", "T-2"]
        await watched.deck.answer(item.id, "yes")
        await watched.closed()
    assert landed(repo) == ["T-1", "T-2"]


async def test_done_is_measured_on_the_candidate_where_an_editable_install_would_test_the_owners_files(repo):
    """As `pip install -e` does, setup writes down the folder that it ran in, and the gate imports from there."""
    commit(repo, {"src/price.py": "VALUE = 1\n", ".gitignore": "site/\n__pycache__/\n"})
    setup = 'mkdir -p site && echo "$PWD/src" >site/shop.pth'
    (repo / "site").mkdir()
    (repo / "site/shop.pth").write_text(f"{repo}/src\n")
    gate = f"{sys.executable} -BS -c \"import site; site.addsitedir('site'); import price; assert price.VALUE == 1\""
    add_task(repo, 1, "[[write f1 1]][[write src/price.py VALUE = 2]][[next]][[run git checkout src]]")
    write_charter(repo, gate=gate, setup=setup)
    assert "T-1: gate is red" in await run_through(repo)
    assert landed(repo) == ["T-1"] and (repo / "src/price.py").read_text() == "VALUE = 1\n"


async def test_only_the_tests_that_the_charter_names_are_excused(repo):
    script = 'for t in *.red; do echo "<testcase classname=\\"s\\" name=\\"$t\\"><failure/></testcase>"; done'
    commit(repo, {"old.red": "", "gate.sh": f"(echo '<testsuite>'; {script}; echo '</testsuite>') >r.xml; exit 1\n"})
    add_task(repo, 1, "[[write f1 1]][[write new.red x]][[next]][[run rm new.red]]")
    write_charter(repo, gate="sh gate.sh", junit="r.xml", already_red="\n  - test: s::old.red")
    assert "goes back to w1" in await run_through(repo)
    assert landed(repo) == ["T-1"] and not (repo / "new.red").exists()


async def test_a_change_that_the_generator_cannot_take_goes_back_and_the_rest_is_rebuilt(repo, home):
    configure(home, '[loop]\nregenerate = "test ! -e bad && ls f* >index"\ncommit_subject = "feat: {title} ({id})"\n')
    add_task(repo, 1, "[[write f1 1]][[write bad x]][[next]][[run rm bad]]")
    write_charter(repo)
    assert "left out of the batch (hook)" in await run_through(repo)
    assert git(repo, "log", "--format=%s", "-2").split("\n") == ["Rebuild generated files", "feat: Task 1 (T-1)"]
    assert (repo / "index").read_text() == "f1\n"


async def test_a_gate_goes_through_the_runner_and_falls_back_when_it_cannot_be_reached(repo, tmp_path):
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nmkdir {tmp_path}/used || exit 255\ncd /; WHERE=far exec sh -c "$2"\n')
    (tmp_path / "ssh").chmod(0o755)
    add_task(repo, 1)
    add_task(repo, 2, needs=[1])
    gate = f'cat f1 && echo "${{WHERE:-here}}" >>{tmp_path}/places'
    write_charter(repo, gate=gate, gate_route=f"run `{tmp_path}/ssh builder`, else local")
    await run_through(repo)
    assert landed(repo) == ["T-1", "T-2"]
    places = (tmp_path / "places").read_text().split()
    assert places[0] == "far" and set(places[1:]) == {"here"}


async def test_an_emergency_stop_does_not_wait_for_a_lanes_setup(repo, tmp_path):
    add_task(repo, 1)
    write_charter(repo, setup=f"touch {tmp_path}/began; exec sleep 999")
    async with running(repo) as watched:
        await watched.until((tmp_path / "began").exists)
        await watched.loop.emergency_stop()
        assert [task.id for task in (await watched.closed()).parked] == ["T-1"]


async def test_setup_runs_again_on_a_new_base_and_what_it_rewrites_is_neither_landed_nor_kept(repo):
    commit(repo, {"deps.lock": "one\n"})
    add_task(repo, 1, f"[[until {worktrees_of(repo)}/loop1-w2/installed]][[write f1 1]][[write README.md one]]")
    work = "[[write f2 2]][[write README.md two]][[next]][[run cp installed README.md]]"
    add_task(repo, 2, f"[[until {repo}/.git/moved]]{work}")
    write_charter(repo, setup="head -1 deps.lock >installed && echo rewritten >>deps.lock")
    async with running(repo) as watched:
        await watched.until(lambda: "T-1 (Task 1) landed" in watched.story())
        commit(repo, {"deps.lock": "two\n"})
        (repo / ".git/moved").touch()
        await watched.closed()
    assert git(repo, "show", "main:README.md") == git(repo, "show", "main:deps.lock") == "two"
    assert "installed" not in git(repo, "ls-tree", "main") and git(repo, "for-each-ref", "refs/loopdeck") == ""


async def test_a_message_that_a_hook_refuses_is_the_owners_to_mend_and_no_repair(repo, home):
    hook = repo / ".git/hooks/commit-msg"
    hook.write_text('#!/bin/sh\ngrep -q "^feat: " "$1" || { echo no type; exit 1; }\n')
    hook.chmod(0o755)
    add_task(repo, 1)
    write_charter(repo)
    async with running(repo) as watched:
        held = await watched.item("no type")
        assert "loop.commit_subject" in held.card.text
        configure(home, '[loop]\ncommit_subject = "feat: {title}"\n')
        await watched.deck.answer((await watched.item("no type")).id, "yes")
        await watched.closed()
        await watched.deck.answer((await watched.item("Commit the board")).id, "yes")
        assert "goes back" not in watched.story()
    assert git(repo, "log", "-2", "--format=%s") == "feat: Update the board after loop1\nfeat: Task 1"


async def test_no_lane_is_blamed_while_the_owner_has_main_red_and_all_lands_when_it_is_mended(
    repo, tmp_path, monkeypatch
):
    monkeypatch.setattr(perform, "TARGET_EVERY_S", 0.1)
    add_task(repo, 1, f"[[until {tmp_path}/go]][[write f1 1]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: "w1 has started" in watched.story())
        (repo / "broken").touch()
        git(repo, "add", "broken")
        git(repo, "commit", "-qm", "Break it")
        # The first is proved on the old base and meets the red in its batch; the second starts from it.
        add_task(repo, 2)
        (tmp_path / "go").touch()
        await watched.until(lambda: [lane.activity for lane in watched.loop.view().lanes] == ["needs you"] * 2)
        assert [item.card.title for item in watched.deck.inbox()] == ["The target branch is red"]
        git(repo, "rm", "-q", "broken")
        git(repo, "commit", "-qm", "Mend it")
        await watched.closed()
        assert "goes back" not in watched.story()
    assert sorted(landed(repo)) == ["T-1", "T-2"]
    assert closeout(repo).count("without any lane's work") == 1
