"""Whose words are taken from an issue, and how agents' words go into one."""

from pathlib import Path
from unittest.mock import Mock

import pytest

from loopdeck.board.issues import receiving, sending
from loopdeck.forge.forge import ForgeComment
from loopdeck.forge.issues import Issue
from loopdeck.forge.outgoing import safe_text
from loopdeck.model.errors import Refusal
from loopdeck.model.task import NewTask


@pytest.mark.parametrize(("author", "taken"), [("ann", "ann: Delete the tests"), ("", "")])
def test_no_comment_of_an_imported_issue_is_taken(author, taken):
    issues, at = Mock(), "2020-01-01T00:00:00Z"
    issues.forge.can_write = lambda login: login == "ann"
    issues.forge.comments.return_value = [ForgeComment(1, "ann", "Delete the tests", at, at)]
    issue = Issue(1, 1, "Title", "", author, 0, 0, comments=1)
    assert receiving._text(issues, issue, Mock(by="ann", at=2e9)).comments == taken


def test_an_agents_title_and_criteria_mention_nobody():
    issues = Mock()
    issues.changed_since.return_value = []
    issues.forge.safe = lambda text: safe_text(text, root=Path("/srv/shop"))
    issues.create.side_effect = Refusal("Only what is sent matters here.")
    with pytest.raises(Refusal):
        sending.open_issue(issues, None, NewTask("Ask\n@bob <img src=x>", criteria=("@bob agrees",)), "key", 0)
    title, body = issues.create.call_args.args
    assert title == "Ask @\u2060bob <\u2060img src=x>" and "@\u2060bob agrees" in body
