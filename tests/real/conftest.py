"""These tests drive the real agent CLIs, and run only inside the rig: `make test-agents`."""

import os
import socket

import pytest

from tests.real.rig import Rig


@pytest.fixture
def rig(home, repo, tmp_path, monkeypatch):
    if "AGENTS_DIR" not in os.environ or [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        pytest.exit("The real CLIs run only inside the rig. Use `make test-agents`.", 1)
    with Rig(home, repo, tmp_path / "tmp") as rig:
        for name, value in rig.env.items():
            monkeypatch.setenv(name, value)
        yield rig
