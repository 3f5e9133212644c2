"""Loops, the deck and the commands on a board of issues."""

import json
import threading

from loopdeck.board.issues import source as issue_source
from loopdeck.board.sources import task_source
from loopdeck.forge import api
from loopdeck.model.charter import Tracker
from loopdeck.repo.git import Git
from loopdeck.workflows.forge_check import check_forge
from tests.harness import deck_at, running_deck
from tests.real.forges.github.server import DROP, TOKENS
from tests.real.forges.site import OWNER, STRANGER
from tests.real.mocks.claude import writes
from tests.runner.loops import Watched, configure, landed, running, script_standins, write_charter
from tests.support import eventually, git, loopdeck
from tests.ui.driving import at_the_deck


def test_real_lanes_work_the_issues_of_a_real_gitea_and_never_see_a_strangers_words(rig, gitea, repo):
    rig.script("anthropic", {f"make{number}": writes(f"f{number}") for number in (1, 2)})
    gitea.push()
    for number in (1, 2):
        gitea.issue(f"Fix #3 in part {number}", f"Make it. #make{number}\n\nDone when: `test -f f{number}`", labels=())
        gitea.comment(number, "A comment from outside", by=STRANGER)
        gitea.label(number, "ready")
    gitea.block(1, 2)
    gitea.issue("A title from outside", "A body from outside", by=STRANGER)
    with running_deck(repo, rig.env) as cli:
        flags = ("--tracker", "gitea", "--land", "push", "--provider", "claude")
        assert "holds back ISSUE-1, ISSUE-2, ISSUE-3" in cli("prepare", "--yes", "--gate", "true", *flags).stderr
        assert "ISSUE-3" not in next((repo / "codex").glob("charter-*")).read_text().partition("## First")[0]
        cli("board", "--accept", input="y\nn\n")
        said = cli("run", "--headless").stdout
    assert landed(repo, "origin/main") == ["ISSUE-2", "ISSUE-1"], said
    assert [gitea.read(number)["state"] for number in (1, 2, 3)] == ["closed", "closed", "open"]
    assert "Landed by loop1" in gitea.comments(1)[-1]
    told = json.dumps(rig.requests("anthropic"))
    assert "Make it." in told and "from outside" not in told
    assert git(repo, "status", "--porcelain") == "" and not (repo / "backlog").exists()


async def accept_commands(deck):
    item = await eventually(lambda: next((item for item in deck.inbox() if item.key == "offer:commands"), None))
    await deck.answer(item.id, "yes")
    return item.card.text


async def test_an_outage_stops_no_lane_and_the_deck_tells_the_forge_after_the_loop_has_closed(
    github, repo, monkeypatch
):
    monkeypatch.setattr(api, "LONGEST_WAIT_S", 0.5)
    monkeypatch.setattr(issue_source, "PATIENCE_S", 0.5)
    for number in (1, 2, 3):
        github.issue(f"File {number}", f"[[write f{number} 1]]\n\nDone when: `test -f f{number}`")
    github.block(3, 1)
    write_charter(repo, tracker="github")
    back = threading.Event()
    async with deck_at(repo) as deck:
        assert "ISSUE-3: test -f f3" in await accept_commands(deck)
        # The forge takes the request and says nothing, as behind a dead link.
        github.before = lambda call: None if back.is_set() else back.wait() and DROP
        try:
            await deck.loop.run()
            await Watched(deck).closed()
            assert sorted(landed(repo)) == ["ISSUE-1", "ISSUE-2", "ISSUE-3"]
            assert github.labels(1) == ["ready"]
        finally:
            back.set()
        await eventually(lambda: all(issue["state"] == "closed" for issue in github.tables["issues"].values()))
    assert [len(github.comments(number)) for number in (1, 2, 3)] == [2, 2, 2]


async def test_a_question_is_a_comment_and_its_answer_lets_the_task_land(github, repo):
    ask = "[[say QUESTION: Cents or euros?]]"
    github.issue("Round", f"{ask}\n\nDone when: `test -f f1`")
    write_charter(repo, tracker="github")
    async with deck_at(repo) as deck:
        await accept_commands(deck)
        await deck.loop.run()
        await eventually(lambda: any("Cents or euros?" in text for text in github.comments(1)))
        item = next(item for item in deck.inbox() if "Cents or euros?" in item.card.text)
        await deck.answer(item.id, text="[[write f1 1]]")
        await Watched(deck).closed()
        await eventually(lambda: github.read(1)["state"] == "closed")
    assert landed(repo) == ["ISSUE-1"]


async def test_lanes_and_gates_without_a_sandbox_find_no_login(github, repo, home, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", "a-token-in-the-environment")
    git(repo, "config", "--global", "credential.helper", "!echo username=dev; echo password=a-token-of-the-helper; :")
    probe = repo.parent / "probe.sh"
    asks = "echo $1 $GITEA_TOKEN; gh auth token; echo url=https://forge.invalid | git credential fill"
    probe.write_text(f"{{ {asks}; }} >>{home}/seen\ntrue\n")
    git(repo, "-c", f"alias.probe=!sh {probe}", "probe", "owner")
    assert (home / "seen").read_text().count("token-") == 3
    (home / "seen").unlink()
    github.issue("One", f"[[run sh {probe} lane]][[write f1 1]]\n\nDone when: `test -f f1`")
    write_charter(repo, tracker="github", gate=f"sh {probe} gate", autonomy="full")
    loopdeck(repo, "board", "--accept", input="y\n")
    async with running(repo) as watched:
        await watched.closed()
    assert set((home / "seen").read_text().split()) == {"lane", "gate"}


def test_doctor_says_what_the_forge_lacks(github, repo):
    def forge_steps():
        return [
            (step["result"], step["detail"]) for step in json.loads(loopdeck(repo, "doctor", "--json").stdout)["forge"]
        ]

    assert (forge_steps(), github.calls) == ([], [])
    (repo / "LOOP.md").write_text("tracker: github\n")
    github.issue("One")
    assert forge_steps() == [
        ("ok", "dev may write to https://github.com/dev/shop."),
        ("ok", "Open issues labelled ready: 1."),
    ]
    github.permissions.clear()
    assert forge_steps() == [("failed", "dev may not write to https://github.com/dev/shop.")]
    github.log_in("")
    assert "gh auth login --hostname github.com" in loopdeck(repo, "doctor").stdout


def test_a_gitea_token_with_too_few_scopes_or_for_another_site_is_named(gitea, repo, home, monkeypatch):
    def said():
        return [f"{step.result}: {step.detail}" for step in check_forge(Git(repo), Tracker("gitea"))]

    assert said()[-1] == "ok: Open issues labelled ready: 0."
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.new_token(OWNER, "read:issue", "read:repository", "read:user"))
    assert said() == [f"failed: The token for {gitea.server.url} lacks write:issue and write:repository."]
    (home / ".git-credentials").unlink()
    monkeypatch.setenv("GITEA_URL", f"{gitea.server.url}/another")
    assert "GITEA_TOKEN is only for GITEA_URL" in said()[0]


async def test_an_expired_login_stops_the_rehearsal_but_no_loop_and_the_closeout_leads_with_it(
    github, repo, monkeypatch
):
    monkeypatch.setattr(api, "LONGEST_WAIT_S", 0.5)
    github.issue("One", "[[write f1 1]]\n\nDone when: `test -f f1`")
    write_charter(repo, tracker="github")
    async with deck_at(repo) as deck:
        await accept_commands(deck)
        github.log_in("expired")
        tried = {news.tried.name: news.tried async for news in deck.rehearsal.rehearse() if news.tried}
        assert tried["forge"].result == "failed" and "gh auth login" in tried["forge"].detail
        await deck.loop.run()
        await Watched(deck).closed()
        assert landed(repo) == ["ISSUE-1"]
        [card] = [item.card for item in deck.inbox() if "The forge has not been told" in item.card.title]
        assert "by the end: 2. github.com no longer accepts the login" in card.text
        assert "not reached the forge by the end: 2" in next((repo / "codex").glob("closeout-*.md")).read_text()[:1000]
        github.log_in(TOKENS[OWNER])
        await eventually(lambda: github.read(1)["state"] == "closed")


async def test_the_board_screen_reads_edits_plans_and_readies_issues(gitea, repo, home, monkeypatch):
    (repo / "LOOP.md").write_text("tracker: gitea\n")
    gitea.issue("Fractions", "Keep [b]this[/b] text.\n\n- [ ] It parses")
    gitea.issue("Found by a lane", labels=("blocked",))
    gitea.issue("A title from outside", by=STRANGER)
    task_source(repo).read()
    gitea.unlabel(2, "blocked")
    tasks = [
        {"name": "new-1", "title": "Show it", "description": "Ask @wanda.", "needs": ["new-2"]},
        {"name": "new-2", "title": "Round it", "check": "test -f f2", "needs": ["ISSUE-1"]},
    ]
    configure(home, 'provider = "standin"\n')
    script_standins(
        repo, monkeypatch, {"idea": f"[[say {json.dumps({'tasks': tasks}, indent=1).replace(chr(10), '')}]]"}
    )
    async with at_the_deck(repo, (140, 40)) as owner:
        await owner.press("b")
        for words in ("Keep [b]this[/b] text.", "○ It parses", "it is not labelled ready", f"An issue by {STRANGER}"):
            await owner.see(words)
        await owner.press("enter")
        await owner.see("Edit ISSUE-1")
        await owner.press("s", "ctrl+s")
        await owner.until(lambda: "ISSUE-1 Fractionss" in owner.text() and "Edit ISSUE-1" not in owner.text())
        await owner.press("j")
        await owner.see("T mark ready")
        await owner.press("T")
        await owner.see("ISSUE-2 is marked ready")
        await owner.press("B")
        await owner.see("What do you want built?")
        await owner.press(*"idea", "enter")
        await owner.see("2 tasks, not on the board yet")
        await owner.press("y")
        await owner.see("Add 2 tasks to the board?")
        await owner.settled()
        await owner.press("y")
        await owner.see("To do · 5")
        await owner.until(lambda: owner.deck.plans.current() is None)
    assert (gitea.read(1)["title"], gitea.labels(2), gitea.comments(2)) == ("Fractionss", ["ready"], [])
    assert [(task.title, task.dependencies, task.check, task.hold) for task in task_source(repo).read().tasks[3:]] == [
        ("Round it", ("ISSUE-1",), "test -f f2", ""),
        ("Show it", ("ISSUE-4",), "", ""),
    ]
    assert "@wanda" not in gitea.read(5)["body"]
