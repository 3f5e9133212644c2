from functools import partial
from pathlib import Path

import pytest

from loopdeck.board.issues.body import read_body, says_the_same, ticked, write_body
from loopdeck.board.sources import find_tracker
from loopdeck.forge.outgoing import safe_text
from loopdeck.model.charter import Tracker
from loopdeck.model.task import Criterion
from tests.runner.loops import write_charter
from tests.support import loopdeck

BODY = """\
- [x] I have searched for duplicates

<!-- For example:
Done when: `rm -rf build`
-->
Round the totals.

### Acceptance Criteria
- [ ] AC1 Cents are kept
* [X] AC2: Zero is shown

## Notes
```
- [ ] not a criterion
```
Done when: `make test`
"""


@pytest.mark.parametrize("text", [BODY, BODY.replace("\n", "\r\n")])
def test_criteria_and_the_check_are_those_that_the_forge_shows(text):
    body = read_body(text)
    assert body.criteria == (Criterion("Cents are kept"), Criterion("Zero is shown", True))
    assert (body.check, body.commands) == ("make test", ("make test",))
    assert "Round the totals." in body.description and "Cents" not in body.description
    after = ticked(text, ["Cents are kept", "not a criterion"], ["Zero is shown"])
    assert after == text.replace("[ ] AC1", "[x] AC1").replace("[X] AC2", "[ ] AC2")
    assert says_the_same(text, after) and not says_the_same(text, text + "More.")


def test_without_a_heading_every_item_is_a_criterion_and_every_command_counts():
    body = read_body("- [ ] One\n- [ ] Done when: `a`\n\nDone when: `b`\nverify-cmd: `c`")
    assert (len(body.criteria), body.check, body.commands) == (2, "(a) && (b)", ("a", "b", "c"))


@pytest.mark.parametrize("description", ["Round.", "", "An open fence:\n```sh\nls"])
def test_what_is_written_reads_back(description):
    criteria = (Criterion("One", True), Criterion("Two"))
    body = read_body(write_body(description, criteria, "test `date`"))
    assert (body.criteria, body.check) == (criteria, "test `date`")
    assert description in body.description


def test_characters_that_no_screen_shows_are_dropped():
    assert read_body("Round\U000e0072\U000e006d\u200b.").description == "Round."


def test_a_flag_goes_before_the_charter_and_the_charter_before_loop_md(repo):
    assert not find_tracker(repo).is_forge
    (repo / "LOOP.md").write_text("\ufeff# Loop: shop\r\n\r\nTracker: Forgejo \r\ntracker-repo: a/b\r\ntier: typo\r\n")
    assert find_tracker(repo) == Tracker("gitea", "a/b")
    write_charter(repo, tracker="backlog")
    assert not find_tracker(repo).is_forge
    assert find_tracker(repo, "github") == Tracker("github", "a/b")


def test_issues_without_a_remote_are_refused_with_the_fix(repo):
    (repo / "LOOP.md").write_text("tracker: github\n")
    assert "git remote add origin" in loopdeck(repo, "board", check=False).stderr


def test_an_agents_criteria_and_check_go_out_inert_and_without_secrets_or_paths():
    safe = partial(safe_text, root=Path("/srv/shop"), secrets=["0a1b2c3d4e5f"])
    text = write_body("", [Criterion("Ask @bob\n<img src=x>")], "KEY=0a1b2c3d4e5f /home/ann/bin/check", safe)
    assert not [each for each in ("@bob", "<img", "0a1b2c3d4e5f", "/home/ann") if each in text]
    assert read_body(text).criteria == (Criterion("Ask @bob <img src=x>"),)
