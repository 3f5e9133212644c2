"""Installs the last commit in each way that the README offers, and runs the demo from there.

    python -m tests.installs [PYTHON-VERSION ...]

It needs micromamba, which brings each Python, pipx and uv. Everything goes into a temporary folder.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from loopdeck import __version__

SOURCE = Path(__file__).parents[1]
OLDEST_AND_NEWEST = ("3.11", "3.15")
INSTALLERS = {"pipx": ["pipx", "install"], "uv tool": ["uv", "tool", "install"]}


def _run(*command, cwd=None, env=None):
    done = subprocess.run(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _try(tools, installer, package, home):
    """As a user who has only these tools, and has never run loopdeck."""
    home.mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "LOOPDECK_", "PYTHON"))}
    env |= {"HOME": str(home), "TMPDIR": str(home), "PATH": f"{home}/.local/bin:{tools}/bin:{os.defpath}"}
    env |= {"PIP_CACHE_DIR": str(tools / "pip-cache"), "UV_CACHE_DIR": str(tools / "uv-cache")}
    _run(*installer, "--python", tools / "bin/python", package, cwd=home, env=env)
    assert _run("loopdeck", "--version", cwd=home, env=env).split()[-1] == __version__
    _run("loopdeck", "demo", "--headless", cwd=home, env=env)


def main():
    with tempfile.TemporaryDirectory(prefix="installs") as name:
        folder = Path(name)
        url = f"git+file://localhost{SOURCE}"  # pipx wants a host.
        _run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, url)
        packages = {"wheel": next(folder.glob("*.whl")), "git URL": url}
        for version in sys.argv[1:] or OLDEST_AND_NEWEST:
            tools = folder / version
            _run("micromamba", "create", "-qy", "-p", tools, "-c", "conda-forge", f"python={version}", "pipx", "uv")
            for tool, installer in INSTALLERS.items():
                for kind, package in packages.items():
                    _try(tools, installer, package, Path(tempfile.mkdtemp(dir=folder)) / "home")
                    print(f"Python {version}, {tool}, {kind}: the demo landed its board", flush=True)


if __name__ == "__main__":
    main()
