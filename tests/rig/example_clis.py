"""Installs the CLIs of docs/examples beside the rig's own, at the versions that the examples were tried with."""

import os
import subprocess
import sys

from tests.rig.with_agents import AGENTS

GEMINI, AIDER = "@google/gemini-cli@0.72.0", "aider-chat==0.86.2"
FOLDER = AGENTS / "examples"
PROGRAMS = FOLDER / "node_modules/.bin"


def install() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    env = os.environ | {"PATH": f"{os.environ['PATH']}:{AGENTS}/node/bin"}
    subprocess.run(["npm", "install", "--silent", "--prefix", FOLDER, GEMINI], check=True, env=env)
    subprocess.run([sys.executable, "-m", "venv", FOLDER / "aider"], check=True)
    subprocess.run([FOLDER / "aider/bin/pip", "install", "--quiet", AIDER], check=True)
    (PROGRAMS / "aider").unlink(missing_ok=True)
    (PROGRAMS / "aider").symlink_to(FOLDER / "aider/bin/aider")


if __name__ == "__main__":
    install()
