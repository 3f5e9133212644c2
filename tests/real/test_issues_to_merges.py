"""The whole product on a forge: issues go through real Claude Code lanes to merged pull requests."""

import json
import os
import signal

import pytest

from tests.harness import running_deck
from tests.real.forges.pulls import Ci, People
from tests.real.forges.site import STRANGER
from tests.real.mocks.claude import writes
from tests.rig.mock_anthropic import bash
from tests.support import git

NUMBERS = range(1, 11)
RED, REVIEWED, KILLED = 3, 5, 7
CI = "! grep -qs untidy f3 || { echo 'f3 is untidy #tidy'; exit 1; }"


@pytest.mark.timeout(900)
def test_ten_issues_are_merged_past_a_red_check_a_review_and_a_sigkill(rig, site, repo):
    scripts = {f"make{number}": writes(f"f{number}", "untidy" if number == RED else "made") for number in NUMBERS}
    scripts |= {"tidy": [{"tools": [bash("echo neat > f3")]}, {"text": "Tidied."}], "name": writes("named")}
    rig.script("anthropic", scripts)
    site.protect()
    for number in NUMBERS:
        check = "test -f f1 -a -f f2" if number == 2 else f"test -f f{number}"
        site.issue(f"File {number}.", f"Make it. #make{number}\n\nDone when: `{check}`")
    site.block(2, 1)
    people, before, happened, titles = People(site), git(repo, "rev-parse", "main"), set(), {}

    def meddle(pull):
        """Before the first check of a pull request reports, so before it can be merged."""
        titles[pull["head"]["sha"]] = pull["title"]
        if f"File {REVIEWED}." in pull["title"] and "review" not in happened:
            happened.add("review")
            site.comment(pull["number"], "A wish from outside", by=STRANGER)
            people.review(pull["number"], "COMMENT", on=("f5", "Give it a name. #name"))
        if f"File {KILLED}." in pull["title"] and "kill" not in happened:
            happened.add("kill")
            os.kill(cli.status()["deck"]["app_pid"], signal.SIGKILL)

    with running_deck(repo, rig.env) as cli, Ci(people, CI, meddle) as ci:
        flags = ("--tracker", site.kind, "--land", "pr", "--auto-merge", "--provider", "claude", "--lanes", "3")
        cli("prepare", "--yes", "--gate", "test -f README.md", *flags)
        cli("board", "--accept", input="y\n")
        said = cli("run", "--headless", timeout=900).stdout
        shown = cli.status()["pulls"]

    pulls = [people.pull(pull["number"]) for pull in people.pulls()]
    assert [pull["merged"] for pull in pulls] == [True] * 10, said
    assert sorted(pull["body"].split("\n")[0] for pull in pulls) == sorted(f"Closes #{number}" for number in NUMBERS)
    assert [(each["state"], each["checks"][0]["state"]) for each in shown] == [("merged", "passed")] * 10
    assert not [each for each in shown if "not the gated tree" in each["note"]]
    for number in NUMBERS:
        assert site.read(number)["state"] == "closed"
        assert [text.count("Merged in pull request") for text in site.comments(number)] == [0, 1]
    assert happened == {"review", "kill"}
    # The untidy work can be red on two heads, if it catches up with a merge before its first check has reported.
    assert {titles[sha] for sha, passed in ci.results.items() if not passed} == {f"File {RED}."}
    assert {"named", *(f"f{number}" for number in NUMBERS)} <= set(people.files())
    assert people.git("show", "origin/main:f3") == "neat" and git(repo, "rev-parse", "main") == before
    replies = {
        pull["title"]: sum("The agent has added" in text for text in site.comments(pull["number"])) for pull in pulls
    }
    assert {title: count for title, count in replies.items() if count} == {f"File {RED}.": 1, f"File {REVIEWED}.": 1}
    assert "from outside" not in json.dumps(rig.requests("anthropic"))
