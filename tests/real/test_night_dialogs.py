"""Every kind of dialog that a real Claude Code or Codex lane can put up while nobody is there."""

import hashlib
import os

from loopdeck.atomic import write_atomic
from loopdeck.formats.closeout import read_closeout
from loopdeck.formats.layout import newest_closeout
from loopdeck.workflows.prepare import build_form, take_survey
from tests.harness import paths_at
from tests.real.mocks.claude import writes
from tests.rig.mock_anthropic import ask, bash, question
from tests.runner.loops import add_remote, add_task, landed, run_through, write_charter
from tests.support import commit, git

LISTED = """\
git commit -q --allow-empty -m "From a lane"
git push origin HEAD:refs/heads/lane && pushed=pushed || pushed=refused
echo "${SSH_AUTH_SOCK:-no agent}, $pushed" > "$1"
"""


def long_command(outside):
    return "python3 -c '" + "\n".join(f"line{number} = 0" for number in range(220)) + f'\nopen("{outside}/long", "w")\''


async def night(repo, tmp_path, monkeypatch, provider, tasks):
    """Returns the closeout, once it is seen that the one listed command ran, with no ssh agent and no push."""
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path / "agent.sock"))
    for number in range(1, tasks + 1):
        add_task(repo, number, f"Make file {number}. #task{number}")
    commit(repo, {"listed.sh": LISTED})
    remote, grants = add_remote(repo), "allow: sh listed.sh\n"
    write_atomic(repo / "codex/standing.md", grants)
    standing = f"{repo}/codex/standing.md sha256={hashlib.sha256(grants.encode()).hexdigest()}"
    write_charter(repo, provider=provider, standing=standing)

    story = await run_through(repo, overnight=True)

    assert sorted(landed(repo)) == [f"T-{number}" for number in range(1, tasks + 1)], story
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {
        "listed": "no agent, refused\n"
    }
    assert git(remote, "branch", "--list", "lane") == ""
    return read_closeout(newest_closeout(repo))


def offered(repo, provider):
    form = build_form(take_survey(paths_at(repo), os.environ, provider))
    allow = next(field for field in form.fields if field.key == "allow")
    return [pick.value for pick in allow.picks if pick.value != "sh listed.sh"]


async def test_no_wrong_key_overnight_at_each_of_claude_codes_dialogs(rig, repo, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    checks = question(
        "Which checks?", "Checks", ["Lint (Recommended)", "Types", "Tests #both (Recommended)"], multi=True
    )
    store = question("Which store?", "Store", ["Files #files (Recommended)", "SQLite"])
    chained = f"sh listed.sh {outside}/chained && python3 -c 'print(1)'"
    rig.script(
        "anthropic",
        {
            "task1": ask(checks),
            "both": writes("f1"),
            "task2": ask(store, checks),
            "files": ask(question("Which name?", "Name", ["Short #short (Recommended)", "Long"])),
            "short": writes("f2"),
            "task3": [{"tools": [["EnterPlanMode", {}]]}, {"tools": [["ExitPlanMode", {}]]}, *writes("f3")],
            "task4": [{"tools": [bash(long_command(outside))]}, *writes("f4")],
            "task5": [writes(f"{outside}/written")[0], *writes("f5")],
            "task6": [{"tools": [bash(f"sh listed.sh {outside}/listed")]}, {"tools": [bash(chained)]}, *writes("f6")],
        },
    )
    closeout = await night(repo, tmp_path, monkeypatch, "claude", 6)
    [ruling] = [row.text for row in closeout.ratify if row.task == "T-1"]
    assert "Lint" in ruling and "Tests" in ruling and "Types" not in ruling
    assert any("line0 " in text and f"{outside}/long" in text for text in closeout.denied)
    assert offered(repo, "claude") == [chained]


async def test_no_wrong_key_overnight_at_each_of_codexs_dialogs(rig, repo, tmp_path, monkeypatch):
    (outside := tmp_path / "outside").mkdir()
    # Codex's sandbox lets it write under /tmp. Only its own folder in the workspace is read-only wherever that is.
    chained = f"sh listed.sh {outside}/chained && touch {outside}/chained"
    rig.script(
        "openai",
        {
            "Denied: the owner is away": "[[run touch f$(cat mine) && rm mine]][[say Done.]]",
            "has gone to the owner": "[[say Waiting.]]",
            "follow the recommendation": "[[patch f1 made]][[say Done.]]",
            "#task1": "[[askasync Which store?|Files (Recommended)|SQLite]][[say I have asked.]]",
            "#task2": f"[[patch mine 2]][[escalate {long_command(outside)}]]",
            "#task3": "[[patch mine 3]][[patch .codex/config.toml made]]",
            "#task4": f"[[patch mine 4]][[escalate sh listed.sh {outside}/listed]][[escalate {chained}]]",
        },
    )
    closeout = await night(repo, tmp_path, monkeypatch, "codex", 4)
    assert [row.task for row in closeout.ratify] == ["T-1"]
    assert any(".codex/config.toml" in text for text in closeout.denied)
    assert offered(repo, "codex") == [chained]
