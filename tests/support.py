"""Small helpers that tests of every part share."""

import asyncio
import subprocess
import sys
import time

from loopdeck.store.paths import DeckPaths

GITCONFIG = "[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n"
PATIENCE_S = 60


def git(cwd, *args):
    # A plain `git status` locks the index, and a deck that commits at that moment would fail.
    command = ["git", *["--no-optional-locks"] * (args[0] == "status"), *args]
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout.strip()


def commit(repo, files, message="Change files"):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", "--", *files)
    git(repo, "commit", "-qm", message)
    return git(repo, "rev-parse", "HEAD")


def worktrees_of(repo):
    return DeckPaths.find(repo).worktrees


def make_repo(path):
    path.mkdir(parents=True)
    git(path, "init", "-q")
    commit(path, {"README.md": "# Shop\n"}, "Start")
    return path.resolve()


def loopdeck(cwd, *args, env=None, check=True, timeout=240, input=""):
    """Run the command as a user does."""
    command = [sys.executable, "-m", "loopdeck", *map(str, args)]
    stdin = {"input": input} if input else {"stdin": subprocess.DEVNULL}
    done = subprocess.run(command, cwd=cwd, env=env, **stdin, capture_output=True, text=True, timeout=timeout)
    assert "Traceback" not in done.stderr and "has a bug here" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, f"{args} exited {done.returncode}: {done.stdout}{done.stderr}"
    return done


def wait_until(condition, describe=lambda: "", timeout=PATIENCE_S):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition never held\n{describe()}"
        time.sleep(0.03)
    return value


async def eventually(condition, describe=lambda: "", timeout=PATIENCE_S):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition never held\n{describe()}"
        await asyncio.sleep(0.01)
    return value
