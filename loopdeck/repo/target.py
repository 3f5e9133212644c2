"""The branch that a loop lands on, and its remote."""

from __future__ import annotations

from enum import StrEnum

from loopdeck.model.errors import Refusal
from loopdeck.model.frozen import frozen
from loopdeck.repo.git import NO_HOOKS, Git
from loopdeck.sandbox import credentials

REMOTE_TIMEOUT_S = 120
PUSH_TIMEOUT_S = 1800
"""Long, because a pre-push hook may run a test suite."""


@frozen
class Target:
    branch: str
    remote: str = ""
    remote_ref: str = ""
    on_forge: bool = False
    """Work lands by pull request, so the remote's branch counts and the local one is left alone."""

    @property
    def ref(self) -> str:
        return self.fetched_ref if self.on_forge else f"refs/heads/{self.branch}"

    @property
    def fetched_ref(self) -> str:
        return f"refs/loopdeck/remote/{self.branch}"


class PushResult(StrEnum):
    DONE = "done"
    BEHIND = "behind"
    """The remote has commits that the pushed one lacks."""
    REFUSED = "refused"


def find_target(git: Git, branch: str = "") -> Target:
    """The named branch, else the one that is checked out, else the repository's default."""
    branches = git.out("for-each-ref", "--format=%(refname:strip=2)", "refs/heads").split("\n")
    if branch and branch not in branches:
        raise Refusal(f"There is no branch named {branch} to land on. Create it, or change `target:` in the charter.")
    remotes = git.out("remote").split()
    usual = "origin" if "origin" in remotes else remotes[0] if remotes else ""
    branch = branch or _default_branch(git, branches, usual)
    remote = git.run("config", "--get", f"branch.{branch}.remote").text
    merge = git.run("config", "--get", f"branch.{branch}.merge").text
    # As with a plain `git push`, a branch that was cut from origin/main is not thereby pushed to main.
    follows = git.run("config", "--get", "push.default").text in ("upstream", "tracking")
    remote_ref = merge if follows and merge and remote in remotes else f"refs/heads/{branch}"
    remote = remote if remote in remotes else usual
    return Target(branch, remote, remote_ref if remote else "")


def _default_branch(git: Git, branches: list[str], remote: str) -> str:
    if not any(branches):
        raise Refusal(f"{git.cwd} has no branch with a commit yet. Make a first commit: lanes start from it.")
    guesses = (
        git.run("symbolic-ref", "--quiet", "HEAD").text.removeprefix("refs/heads/"),
        git.run("symbolic-ref", "--quiet", f"refs/remotes/{remote}/HEAD").text.removeprefix(f"refs/remotes/{remote}/"),
        git.run("config", "--get", "init.defaultBranch").text,
        "main",
        "master",
        *(branches if len(branches) == 1 else ()),
    )
    for guess in guesses:
        if guess in branches:
            return guess
    raise Refusal(
        "HEAD is detached and no branch is the default. Check one out, or name it as `target:` in the charter."
    )


def known_tip(git: Git, target: Target) -> str:
    """The remote's tip, if it can be asked and the commit is here already. It fetches nothing."""
    asked = git.write("ls-remote", "--", target.remote, target.remote_ref, timeout_s=REMOTE_TIMEOUT_S)
    tip = asked.text.partition("\t")[0] if asked.code == 0 else ""
    return tip if tip and git.ok("cat-file", "-e", tip) else ""


def fetch(git: Git, target: Target) -> str:
    """The remote's tip; empty when it has no such branch yet. Refused when the remote cannot be reached."""
    ref = target.fetched_ref
    quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
    result = git.write("fetch", *quiet, "--", target.remote, f"+{target.remote_ref}:{ref}", timeout_s=REMOTE_TIMEOUT_S)
    if result.code == 0:
        return git.resolve(ref)
    # Exit status 2 means that the remote answered and lacks the branch.
    asked = git.write("ls-remote", "--exit-code", "--", target.remote, target.remote_ref, timeout_s=REMOTE_TIMEOUT_S)
    if asked.code != 2:
        result.checked()
    return ""


def push(git: Git, target: Target, commit: str) -> tuple[PushResult, str]:
    """Never forced, and nothing goes with the commit: no tag, no submodule, whatever the owner's settings say."""
    only = ("--porcelain", "--no-follow-tags", "--recurse-submodules=check", "--no-force")
    result = git.write("push", *only, "--", target.remote, f"{commit}:{target.remote_ref}", timeout_s=PUSH_TIMEOUT_S)
    if result.code == 0:
        return PushResult.DONE, ""
    reason = _cause_first(result.reason)
    # A lost race has several wordings, by server and by timing, so ask the remote where it stands.
    try:
        tip = fetch(git, target)
    except Refusal:
        return PushResult.REFUSED, reason
    if tip and git.contains(tip, commit):
        return PushResult.DONE, ""
    return (PushResult.BEHIND if tip and not git.contains(commit, tip) else PushResult.REFUSED), reason


def _cause_first(said: str) -> str:
    """What a refused push printed, with the remote's own words at the start, since a row shows only that much."""
    lines = [line.rpartition("\t")[2] if line.startswith("!\t") else line.rstrip() for line in said.splitlines()]
    lines = [line for line in lines if line not in ("Done", "remote:")]
    return "\n".join(sorted(lines, key=lambda line: (not line.startswith("remote: "), line.startswith("To "))))


def try_push(git: Git, target: Target, *, with_agent: bool = False) -> str:
    """Why a push would fail, by default once the owner's ssh agent has gone; empty if it would not."""
    alone = Git(
        git.cwd, {name: value for name, value in git.environment.items() if with_agent or name != "SSH_AUTH_SOCK"}
    )
    there = "refs/heads/loopdeck/dry-run" if target.on_forge else target.remote_ref
    dry = ("push", "--dry-run", "--porcelain", "--no-verify", "--", target.remote, f"{target.ref}:{there}")
    result = alone.write(*NO_HOOKS, *dry, timeout_s=REMOTE_TIMEOUT_S)
    # Being behind is no trouble: it shows that the remote let us in, and landing merges first.
    return "" if result.code == 0 or "[rejected]" in result.text else result.reason


def no_push_settings(git: Git) -> str:
    """A value of GIT_CONFIG_PARAMETERS under which a hook's `git push` fails."""
    return no_push_environment(git)["GIT_CONFIG_PARAMETERS"] or ""


def no_push_environment(git: Git, *, hides_logins: bool = False) -> dict[str, str | None]:
    """Changes to a lane's environment that take the ssh agent away and make `git push` fail.

    Pushes between local folders that are not this repository's remotes still work, because test suites make them.
    """
    found = git.run("config", "-z", "--get-regexp", r"^remote\..*\.(url|pushurl)$").text
    urls = [entry.partition("\n")[::2] for entry in found.split("\0") if entry]
    rules = [("pushInsteadOf", start) for start in ("https://", "http://", "ssh://", "git://", "git@")]
    rules += [("insteadOf" if key.endswith(".pushurl") else "pushInsteadOf", url) for key, url in urls]
    settings = [f"url.lanes-may-not-push://.{rule}={url}" for rule, url in rules]
    changes: dict[str, str | None] = {"SSH_AUTH_SOCK": None, "SSH_AGENT_PID": None}
    if hides_logins:
        changes |= {name: value or None for name, value in credentials.without_forge_logins(git.environment).items()}
        settings.append("credential.helper=")
    # Not GIT_CONFIG_KEY_n: an agent CLI that drops variables named like secrets would leave git unusable.
    quoted = (setting.replace("'", r"'\''") for setting in settings)
    return changes | {"GIT_CONFIG_PARAMETERS": " ".join(f"'{each}'" for each in quoted)}
