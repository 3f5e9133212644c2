import pytest

from loopdeck.forge.address import find_address
from loopdeck.model.errors import Refusal
from loopdeck.repo.git import Git
from tests.support import git


def address(repo, url, **choices):
    git(repo, "remote", "add", "origin", url)
    found = find_address(Git(repo), **choices)
    return found.kind, found.site, found.repository


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/ann/shop.js",
        "https://ann:secret@GitHub.com/ann/shop.js.git/",
        "git@github.com:ann/shop.js.git",
        "ssh://git@ssh.github.com:443/ann/shop.js.git",
    ],
)
def test_github_is_found_from_any_form_of_its_url(repo, url):
    assert address(repo, url) == ("github", "https://github.com", "ann/shop.js")


@pytest.mark.parametrize(
    ("url", "site"),
    [
        ("http://nas.invalid:3000/git/ann/shop.git", "http://nas.invalid:3000/git"),
        ("ssh://git@code.invalid:2222/ann/shop.git", "https://code.invalid"),
    ],
)
def test_another_host_is_a_gitea(repo, url, site):
    assert address(repo, url) == ("gitea", site, "ann/shop")


def test_an_ssh_remote_can_name_its_web_server(repo):
    address(repo, "git@nas.invalid:ann/shop.git")
    git(repo, "config", "remote.origin.forgeUrl", "http://nas.invalid:3000/")
    assert find_address(Git(repo)).site == "http://nas.invalid:3000"


def test_an_enterprise_host_is_github_when_gh_is_set_to_it(repo, monkeypatch):
    monkeypatch.setenv("GH_HOST", "git.corp.invalid")
    assert address(repo, "git@git.corp.invalid:ann/shop")[:2] == ("github", "https://git.corp.invalid")


def test_a_short_name_is_spelled_out_and_the_issues_may_be_elsewhere(repo):
    git(repo, "config", "url.https://github.com/.insteadOf", "hub:")
    assert address(repo, "hub:ann/shop", repository="team/tasks") == ("github", "https://github.com", "team/tasks")


@pytest.mark.parametrize(
    ("url", "choices", "words"),
    [
        ("/srv/git/ann/shop.git", {}, "not on a forge"),
        ("git@gitlab.com:ann/shop.git", {}, "works with GitHub, Gitea and Forgejo"),
        ("git@github.com:ann/shop.git", {"kind": "gitea"}, "not a Gitea"),
        ("git@github.com:ann/shop.git", {"repository": "../user"}, "OWNER/NAME"),
    ],
)
def test_what_is_no_forge_is_refused_with_the_reason(repo, url, choices, words):
    with pytest.raises(Refusal, match=words):
        address(repo, url, **choices)


def test_a_repository_without_a_remote_has_no_forge(repo):
    with pytest.raises(Refusal, match="git remote add"):
        find_address(Git(repo))
