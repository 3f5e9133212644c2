"""Finds a repository's forge from its remote."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from urllib.parse import urlsplit

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo.git import Git

GITHUB, GITEA = "github", "gitea"
"""The kinds of forge. Forgejo has Gitea's API."""
_SCP_LIKE = re.compile(r"((?:[^@/:]+@)?[^/:]+):(?!//)/?(.+)")
_REPOSITORY = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)


@frozen
class ForgeAddress:
    kind: str
    site: str
    """Such as `https://github.com`, or `http://nas:3000/git` for a Gitea under a path."""
    repository: str
    """`OWNER/NAME`."""
    remote: str = ""
    """The git remote that it was found from."""

    @property
    def host(self) -> str:
        return urlsplit(self.site).netloc

    @property
    def owner(self) -> str:
        return self.repository.partition("/")[0]

    @property
    def url(self) -> str:
        return f"{self.site}/{self.repository}"


def find_address(git: Git, remote: str = "", *, kind: str = "", repository: str = "") -> ForgeAddress:
    """Where the API of `remote` is, by default that of `origin`. It asks no server.

    With no `kind`, a host is GitHub if it is GitHub's own or `gh` is set up for it, and otherwise Gitea.
    """
    remotes = git.out("remote").split()
    if not (remote := remote or ("origin" if "origin" in remotes else next(iter(remotes), ""))):
        raise Refusal("This repository has no remote, so it has no forge. Add one with `git remote add origin URL`.")
    env = git.environment
    # `insteadOf` may spell out a short name, or send git to a mirror, so both forms of the URL are tried.
    urls = (git.run("remote", "get-url", "--", remote).text, git.run("config", "--get", f"remote.{remote}.url").text)
    places = [place for url in urls if (place := _place(url, env))]
    if not places:
        raise Refusal(f"The remote {remote} is not on a forge: its URL is not ssh or https to HOST/OWNER/NAME.")
    site, found, over_ssh = next((place for place in places if place[0] == "https://github.com"), places[0])
    if repository and not _REPOSITORY.fullmatch(repository):
        raise Refusal(f"{repository!r} does not name a repository. Write it as OWNER/NAME.")
    host = urlsplit(site).netloc
    if host in ("gitlab.com", "bitbucket.org"):
        raise Refusal(f"The remote {remote} is on {host}. loopdeck works with GitHub, Gitea and Forgejo.")
    if kind == GITEA and host == "github.com":
        raise Refusal(f"The remote {remote} is on github.com, which is not a Gitea. Choose `github`.")
    kind = kind or (GITHUB if _is_github(host, env) else GITEA)
    if kind == GITEA and over_ssh:
        # An ssh remote does not say on which port or under which path the web server is.
        site = git.run("config", "--get", f"remote.{remote}.forgeUrl").text.strip().rstrip("/") or site
    return ForgeAddress(kind, site, repository or found, remote)


def _place(url: str, env: Mapping[str, str]) -> tuple[str, str, bool] | None:
    """The web site and the repository that a git URL stands for, and whether it goes over ssh."""
    if short := _SCP_LIKE.fullmatch(url):
        url = f"ssh://{short[1]}/{short[2]}"
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    steps = parts.path.strip("/").removesuffix(".git").split("/")
    repository = "/".join(steps[-2:])
    if not parts.hostname or not _REPOSITORY.fullmatch(repository):
        return None
    if parts.scheme in ("http", "https"):
        host = parts.netloc.rpartition("@")[2].lower()
        if parts.hostname in ("github.com", "www.github.com"):
            return "https://github.com", repository, False
        return "/".join((f"{parts.scheme}://{host}", *steps[:-2])), repository, False
    if parts.scheme not in ("ssh", "git+ssh", "git"):
        return None
    host = _ssh_host(parts.hostname, env)
    return f"https://{'github.com' if host == 'ssh.github.com' else host}", repository, True


def _ssh_host(alias: str, env: Mapping[str, str]) -> str:
    """The real name of a `Host` in the owner's ssh configuration, such as `github-work`."""
    named = re.search(r"(?m)^hostname (\S+)$", _output(["ssh", "-G", "--", alias], env))
    # A certificate names the alias, if that is a domain, and not the address behind it.
    return named[1].lower() if named and ("." not in alias or named[1].endswith("github.com")) else alias


def _is_github(host: str, env: Mapping[str, str]) -> bool:
    if host in ("github.com", env.get("GH_HOST", "").lower()) or host.endswith(".ghe.com"):
        return True
    return bool(_output(["gh", "config", "get", "--host", host, "user"], env).strip())


def _output(command: list[str], env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout
