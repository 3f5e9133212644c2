"""Loops, the deck and the commands on a board of issues."""

import json
import threading

from loopdeck.board.issues import source as issue_source
from loopdeck.forge import api
from tests.harness import deck_at, running_deck
from tests.real.forges.github.server import DROP
from tests.real.forges.site import STRANGER
from tests.real.mocks.claude import writes
from tests.runner.loops import Watched, landed, running, write_charter
from tests.support import eventually, git, loopdeck


def test_real_lanes_work_the_issues_of_a_real_gitea_and_never_see_a_strangers_words(rig, gitea, repo):
    rig.script("anthropic", {f"make{number}": writes(f"f{number}") for number in (1, 2)})
    gitea.push()
    for number in (1, 2):
        gitea.issue(f"File {number}", f"Make it. #make{number}\n\nDone when: `test -f f{number}`", labels=())
        gitea.comment(number, "A comment from outside", by=STRANGER)
        gitea.label(number, "ready")
    gitea.block(1, 2)
    gitea.issue("A title from outside", "A body from outside", by=STRANGER)
    with running_deck(repo, rig.env) as cli:
        flags = ("--tracker", "gitea", "--land", "push", "--provider", "claude")
        assert "holds back ISSUE-1, ISSUE-2, ISSUE-3" in cli("prepare", "--yes", "--gate", "true", *flags).stderr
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
