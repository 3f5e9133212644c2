import hashlib

from loopdeck.board.backlog import read_board
from loopdeck.formats.closeout import read_closeout
from tests.harness import deck_at
from tests.runner.loops import (
    Watched,
    add_task,
    closeout,
    configure,
    landed,
    run_through,
    running,
    script_standins,
    statuses,
    write_charter,
)
from tests.support import commit, git


async def test_done_is_measured_by_a_reviewer_for_a_task_in_prose_and_only_the_change_is_read_again(repo, monkeypatch):
    script_standins(
        repo,
        monkeypatch,
        {
            "only what changed": r"[[say VERDICT: PASS\nCriterion 1: met - f1\nCriterion 2: met - f2]]",
            "You are the reviewer": r"[[say VERDICT: FAIL\nCriterion 1: met - f1\nCriterion 2: unmet - no f2]]",
        },
    )
    add_task(repo, 1, "[[write f1 1]][[next]][[write f2 2]]", check="", criteria=["There is f1", "There is f2"])
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == ["T-1"] and (repo / "f2").exists()
    assert [each.checked for each in read_board(repo).tasks[0].criteria] == [True, True]
    delta = (repo / "codex/loop1/r2/review.patch").read_text()
    assert "b/f2" in delta and "b/f1" not in delta
    assert "VERDICT: PASS" in (repo / "codex/loop1/r2/return.md").read_text()
    assert git(repo, "for-each-ref", "refs/loopdeck") == ""


async def test_weakened_tests_get_a_security_review_and_a_blocker_blocks(repo, monkeypatch):
    blocker = r"[[say VERDICT: FAIL\nmajor: tests/test_a.py:1 the test is gone]]"
    script_standins(repo, monkeypatch, {r"(?s)You are the reviewer.*deletes tests/test_a.py.*security": blocker})
    commit(repo, {"tests/test_a.py": "def test_a():\n    assert a()\n"})
    add_task(repo, 1, "[[write f1 1]][[run rm tests/test_a.py]][[next]][[run git checkout tests]]")
    write_charter(repo)
    async with running(repo) as watched:
        await watched.until(lambda: "goes back to w1" in watched.story())
        assert "the test is gone" in watched.loop._code._runner.state.works["T-1"].prompt
    assert git(repo, "ls-tree", "-r", "--name-only", "main", "tests") == "tests/test_a.py"


async def test_a_review_command_gets_the_patch_and_its_failure_is_a_repair(repo, home):
    configure(home, """[loop]\nreview = "git cat-file -e {base} && if grep -q sloppy {patch}; then echo FAIL; fi"\n""")
    add_task(repo, 1, "[[write f1 sloppy]][[next]][[write f1 neat]]")
    write_charter(repo)
    await run_through(repo)
    assert git(repo, "show", "main:f1") == "neat"


async def test_a_scout_can_propose_a_new_approach_after_the_tripwire(repo, home, monkeypatch):
    proposal = '[[run test -f wrong]][[say {"outcome": "approach", "why": "Write f1."}]]'
    script_standins(repo, monkeypatch, {"You are a scout": proposal, "Take this one instead": "[[run mv wrong f1]]"})
    configure(home, '[loop.roles]\nscout = "standin"\n')
    add_task(repo, 1, "[[write wrong x]]")
    write_charter(repo)
    await run_through(repo)
    assert landed(repo) == ["T-1"]
    assert "new approach: Write f1." in closeout(repo)


async def test_a_question_never_stops_the_run_and_a_finding_becomes_a_task_without_a_command(repo):
    asks = r"[[say FINDING: Rounding is off\nQUESTION: Which unit?\nRECOMMENDATION: grams]]"
    add_task(repo, 1, f"{asks}[[next]][[write f1 1]]")
    add_task(repo, 2)
    write_charter(repo, priorities="id:T-1 > id:T-2")
    async with deck_at(repo) as deck:
        # An agent of the owner's has the name that the first lane would take.
        await deck.agents.shell("w1", ("sleep", "999"))
        await deck.loop.run()
        watched = Watched(deck)
        await watched.until(lambda: statuses(repo)["T-2"] == "Done")
        questions = repo / "codex/loop1/QUESTIONS.md"
        await watched.until(lambda: questions.exists() and "Which unit?" in questions.read_text())
        item = await watched.item("Which unit?")
        await deck.answer(item.id, None, "ounces")
        await watched.closed()
        assert [view.spec.name for view in deck.agents.views()] == ["w1"]
    assert landed(repo) == ["T-2", "T-1"]
    assert "ounces" in (repo / "codex/loop1/DECISIONS.md").read_text()
    finding = read_board(repo).find("T-3")
    assert (finding.title, finding.status, finding.check) == ("Rounding is off", "To Do", "")


def standing(repo, text, signed):
    (repo / "codex").mkdir(exist_ok=True)
    (repo / "codex/standing.md").write_text(text)
    return f"{repo}/codex/standing.md sha256={hashlib.sha256(signed.encode()).hexdigest()}"


async def test_no_wrong_key_overnight_where_only_the_standing_grants_run(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent"))
    add_task(repo, 1, f'[[permit touch {tmp_path}/unlisted]][[permit echo "agent=$SSH_AUTH_SOCK" >f1]]')
    add_task(repo, 2, r"[[say QUESTION: Which unit?\nRECOMMENDATION: grams]][[next]][[write f2 grams]]")
    add_task(repo, 3, "[[ask Which colour?|red|blue]]")
    write_charter(repo, standing=standing(repo, "allow: echo\n", signed="allow: echo\n"))
    await run_through(repo, overnight=True)
    assert sorted(landed(repo)) == ["T-1", "T-2"] and not (tmp_path / "unlisted").exists()
    assert (repo / "f1").read_text() == "agent=\n"
    report = read_closeout(next(repo.glob("codex/closeout-*")))
    assert report.denied == (f"touch {tmp_path}/unlisted",)
    assert [(row.task, row.reason) for row in report.parked] == [("T-3", "owner")]
    assert any("grams" in row.text + row.recommendation for row in report.ratify)


async def test_a_standing_file_that_has_changed_grants_nothing(repo):
    add_task(repo, 1, "[[permit touch f1]]")
    write_charter(repo, standing=standing(repo, "allow: touch\n", signed="No standing grants.\n"))
    async with running(repo) as watched:
        assert (await watched.item("touch f1")).card.kind == "permission"
        assert "standing.md" in watched.story()
