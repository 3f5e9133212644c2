import json
import os
import sys
from pathlib import Path

import pytest

from loopdeck.providers.ports import Install


@pytest.fixture
def agy(tmp_path, home, repo, monkeypatch):
    """The stand-in is `agy` on PATH, and trusts the repository."""
    program = tmp_path / "bin/agy"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -SB "{Path(__file__).with_name("standin.py")}" "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    settings = home / ".gemini/antigravity-cli/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"trustedWorkspaces": [str(repo)]}))
    return Install("agy", os.environ)
