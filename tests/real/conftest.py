"""These tests drive the real agent CLIs, and run only inside the rig: `make test-agents`."""

import os
import socket

import pytest

from tests.real.forges.gitea import GiteaServer, GiteaSite
from tests.real.forges.github.server import MockGitHub
from tests.real.rig import Rig


@pytest.fixture(scope="session")
def cut_off():
    if "AGENTS_DIR" not in os.environ or [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        pytest.exit("The real CLIs run only inside the rig. Use `make test-agents`.", 1)


@pytest.fixture
def rig(cut_off, home, repo, tmp_path, monkeypatch):
    with Rig(home, repo, tmp_path / "tmp") as rig:
        for name, value in rig.env.items():
            monkeypatch.setenv(name, value)
        yield rig


@pytest.fixture(scope="session")
def gitea_server(cut_off):
    server = GiteaServer()
    yield server
    server.close()


@pytest.fixture
def gitea(gitea_server, repo, home):
    """A repository on a real Gitea, as `origin` of `repo`. Call `push()` or `protect()` to give it commits."""
    return GiteaSite(gitea_server, repo, home)


@pytest.fixture
def github(cut_off, repo, home):
    """The same on the mock of GitHub. The test fails if a request or a reply departs from GitHub's description."""
    hub = MockGitHub(repo, home)
    yield hub
    hub.close()


@pytest.fixture(params=["gitea", "github"])
def site(request):
    return request.getfixturevalue(request.param)
