from loopdeck.forge.forge import is_marked, mark
from loopdeck.forge.pulls.text import PullText, body_of, read_template
from loopdeck.model.pulls import CiCheck, CiState, counted
from loopdeck.model.text import quoted
from loopdeck.repo.git import Git
from tests.support import commit

TEXT = PullText("the summary", "the task", "the evidence", "Closes #7")


def test_each_part_goes_under_the_templates_heading_for_it_or_under_its_own(repo):
    template = "---\nname: x\n---\n## Description\n<!--\n# Tests\n-->\n\n**Testing**\n- [ ] I ran them\n"
    made = commit(repo, {".github/PULL_REQUEST_TEMPLATE.md": template})
    assert body_of(TEXT, read_template(Git(repo), made)).split("\n\n") == [
        "Closes #7",
        "## Description\n<!--\n# Tests\n-->",
        "the summary",
        "**Testing**\n- [ ] I ran them",
        "the evidence",
        "## Task",
        "the task\n",
    ]


def test_a_templates_example_closes_no_issue(repo):
    template = read_template(Git(repo), commit(repo, {"pull_request_template.md": "Fixes #123\n"}))
    assert "#123" in template and "Fixes" not in template


def test_an_agents_words_stay_inside_their_quotation():
    assert quoted("Done.\n\n## Evidence\r```") == "> Done.\n>\n> ## Evidence\n> ```"


def test_a_reviewers_reply_that_quotes_loopdeck_is_not_taken_for_its_own():
    posted = f"{mark('key')}\nThe agent has changed nothing."
    assert is_marked(posted) and not is_marked(f"{quoted(posted)}\n\nPlease do.")


def test_a_required_check_that_is_missing_or_skipped_is_not_green():
    reported = [CiCheck("ci / lint", CiState.SKIPPED), CiCheck("optional", CiState.FAILED)]
    assert counted(reported, ["ci / *", "test"]) == (reported[0], CiCheck("test", CiState.PENDING))
    assert counted(reported, []) == (reported[1],)
