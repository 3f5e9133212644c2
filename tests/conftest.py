import os
import signal

import pytest

from loopdeck.cli.loading import loading
from loopdeck.providers import registry
from tests.support import GITCONFIG, make_repo

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collect garbage as seldom as the app does, and never scan the tests' modules."""
    with loading():
        return (yield)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """No test sees the real HOME, state folder, git settings or terminal."""
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(GITCONFIG)
    for name in list(os.environ):
        if name.startswith(("XDG_", "GIT_", "LOOPDECK_", "TMUX", "SSH_", "CLAUDE", "CODEX", "PI_", "NO_COLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # A loop runs `systemd-inhibit`, which must not reach this machine's own bus.
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={home}/no-bus")
    # Nor the providers that an earlier test's settings defined.
    registry.define(())
    return home


@pytest.fixture
def repo(tmp_path):
    """A git repository with one commit on main."""
    return make_repo(tmp_path / "shop")
