"""The two transports, on a real Gitea and through the real `gh`."""

import subprocess
import time

import pytest

from loopdeck.forge import api
from loopdeck.forge.errors import ForgeDown, ForgeLoginNeeded, ForgeOffline, ForgeRateLimited, ForgeRefused
from loopdeck.forge.forge import mark, open_forge
from loopdeck.repo.git import Git
from tests.real.forges.github.routing import Call
from tests.real.forges.github.server import DROP, TOKENS, MockGitHub
from tests.real.forges.site import OWNER, STRANGER, WRITER
from tests.support import commit, git, wait_until


@pytest.fixture
def no_waits(monkeypatch):
    monkeypatch.setattr(api, "FIRST_WAIT_S", 0)


def test_only_those_who_may_push_can_write(site):
    forge = site.forge()
    assert (forge.address.kind, forge.me) == (site.kind, OWNER)
    assert [name for name in (OWNER, WRITER, STRANGER, "ghost", "") if forge.can_write(name)] == [OWNER, WRITER]
    assert forge.repository()["permissions"]["push"]


def test_a_gitea_writer_who_is_no_admin_also_knows_who_can_write(gitea, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", gitea.server.tokens[WRITER] + "\n")
    gitea.api("PUT", f"/collaborators/{STRANGER}", {"permission": "read"})
    forge = gitea.forge()
    assert forge.me == WRITER
    assert [name for name in (OWNER, WRITER, STRANGER) if forge.can_write(name)] == [OWNER, WRITER]


def test_the_protected_branch_refuses_a_push(site):
    site.protect()
    commit(site.repo, {"a": "a"})
    with pytest.raises(subprocess.CalledProcessError) as refused:
        git(site.repo, "push", "origin", "main")
    assert "protected" in refused.value.stderr.lower()
    git(site.repo, "push", "origin", "main:other")


def test_every_page_is_read(site):
    for number in range(5):
        site.issue(f"Issue {number}", labels=())
    size = {"per_page" if site.kind == "github" else "limit": 2}
    assert sorted(item["number"] for item in site.forge().api.pages(f"{site.path}/issues", **size)) == [1, 2, 3, 4, 5]


def test_a_comment_is_posted_once_even_if_a_stranger_copies_its_mark(site):
    number, forge = site.issue("One"), site.forge()
    site.comment(number, mark("parked"), by=STRANGER)
    assert [forge.comment_once(number, key, "Parked.") for key in ("parked", "parked", "other")] == [True, False, True]
    assert len(site.comments(number)) == 3


def test_agents_text_mentions_nobody_and_closes_nothing_on_a_real_forge(gitea):
    gitea.push()
    raw, safe = gitea.issue("Closed by the raw text"), gitea.issue("Stays open")
    commit(gitea.repo, {"a": "a"}, gitea.forge().safe(f"Fixes #{safe}"))
    commit(gitea.repo, {"b": "b"}, f"Fixes #{raw}")
    gitea.push()
    wait_until(lambda: gitea.read(raw)["state"] == "closed")
    assert gitea.read(safe)["state"] == "open"

    def links_to_writer(text):
        asked = {"Text": text, "Mode": "comment", "Context": gitea.path.removeprefix("/repos")}
        return f'/{WRITER}"'.encode() in gitea.forge().api.request("POST", "/markdown", asked).body

    assert links_to_writer(f"Ask @{WRITER}")
    assert not links_to_writer(gitea.forge().safe(f"Ask @{WRITER} or &#64;{WRITER}"))


def test_a_refusal_has_the_forges_status_and_words(site):
    with pytest.raises(ForgeRefused, match=r"refused GET .*/issues/99") as refused:
        site.forge().api.get(f"{site.path}/issues/99")
    assert refused.value.status == 404
    assert site.forge().api.find(f"{site.path}/issues/99") is None


def test_a_gitea_login_that_is_missing_or_expired_works_again_once_it_is_stored(gitea, home, no_waits):
    stored, forge = home / ".git-credentials", gitea.forge()
    good = stored.read_text()
    stored.write_text("")
    with pytest.raises(ForgeLoginNeeded, match=r"no login.*GITEA_TOKEN"):
        forge.repository()
    stored.write_text(good.replace(gitea.server.tokens[OWNER], "0" * 40))
    with pytest.raises(ForgeLoginNeeded, match="no longer accepts"):
        forge.repository()
    stored.write_text(good)
    assert forge.me == OWNER


def test_a_gh_login_that_is_missing_or_expired_works_again_after_logging_in(github, no_waits):
    forge = github.forge()
    for token, words in (("", "not logged in"), ("expired", "no longer accepts")):
        github.log_in(token)
        with pytest.raises(ForgeLoginNeeded, match=f"{words}.*gh auth login"):
            forge.repository()
    github.log_in(TOKENS[OWNER])
    assert forge.me == OWNER


def test_an_enterprise_host_is_known_from_ghs_own_logins(cut_off, repo, home):
    hub = MockGitHub(repo, home, host="git.corp.invalid")
    try:
        forge = open_forge(Git(repo))
        assert (forge.address.kind, forge.me) == ("github", OWNER)
    finally:
        hub.close()


def test_what_has_not_changed_is_asked_for_conditionally(github):
    number, forge = github.issue("One"), github.forge()
    titles = [forge.api.get(f"{forge.path}/issues/{number}")["title"] for _ in range(2)]
    github.change(number, title="Two")
    assert [*titles, forge.api.get(f"{forge.path}/issues/{number}")["title"]] == ["One", "One", "Two"]
    assert [call.status for call in github.calls] == [200, 304, 200]


def test_nothing_is_sent_until_a_rate_limit_ends(github):
    reset = int(time.time()) + 900
    limited = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": reset}
    github.before = lambda call: (403, {"message": "API rate limit exceeded"}, limited)
    for _ in range(3):
        with pytest.raises(ForgeRateLimited) as error:
            github.forge().repository()
    assert (round(error.value.retry_at), len(github.calls)) == (reset, 1)


@pytest.mark.parametrize(("fault", "error"), [(DROP, ForgeOffline), ((502, b"<html>Bad gateway", {}), ForgeDown)])
def test_a_comment_whose_reply_was_lost_is_not_posted_again(github, no_waits, fault, error):
    number, forge = github.issue("One"), github.forge()
    github.after = lambda call: fault if call.method == "POST" else None
    with pytest.raises(error):
        forge.comment_once(number, "key", "Parked.")
    assert not forge.comment_once(number, "key", "Parked.")
    assert len(github.comments(number)) == 1


@pytest.mark.parametrize(
    ("method", "query", "body"),
    [("GET", {"limit": "5"}, None), ("GET", {"state": "opened"}, None), ("POST", {}, {"title": "A", "bdy": "B"})],
)
def test_the_mock_notices_a_request_that_github_does_not_describe(github, method, query, body):
    assert github.answer(Call(method, f"{github.path}/issues", query, body, OWNER))[0] == 400
    assert github.violations.pop()


def test_the_mock_notices_a_reply_that_github_does_not_describe(github):
    github.tables["issues"][github.issue("One")]["comments"] = "none"
    assert github.call("GET", f"{github.path}/issues/1")[0] == 400
    assert "is not of type 'integer'" in github.violations.pop()
