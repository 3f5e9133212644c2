"""Runs a gate on another machine, through a command such as `ssh builder` that takes a shell command as argument."""

from __future__ import annotations

import os
import shlex
import tarfile
import tempfile
from pathlib import Path

from loopdeck.repo import junit as junit_reports
from loopdeck.repo.checkouts import Checkout, CheckRun
from loopdeck.repo.ignored import included

# The checkout arrives on standard input, and the results leave on standard output, so all that is said goes to the log.
SCRIPT = """\
top=$(mktemp -d) || exit 1
trap 'cd /; chmod -R u+w "$top"; rm -rf "$top"' EXIT
trap 'exit 1' HUP PIPE TERM
mkdir "$top/work" "$top/out" && cd "$top/work" && tar -xf - && git init -q . >&2 && git add -Af . || exit 1
git -c user.name=loopdeck -c user.email=loopdeck@localhost commit -qn --no-gpg-sign --allow-empty -m Gate >&2 || exit 1
if sh -c {setup} </dev/null >&2; then
  git add -u && sent=$(git write-tree) || exit 1
  sh -c {command} </dev/null >&2
  echo $? >../out/status
  git diff -z --name-only "$sent" >../out/changed
  git ls-files -z --others -- {junit} | xargs -0 sh -c 'for f; do cp "$f" "$(mktemp ../out/report.XXXXXX)"; done' sh
fi
tar -cf - -C ../out .
"""


def check_through(
    route: str, checkout: Checkout, command: str, *, setup: str, log: Path, timeout_s: float, junit: str = ""
) -> CheckRun | None:
    """None when the runner could not be reached or set up, which says nothing about the code."""
    reports = f":(glob){junit}" if junit else ":(exclude)*"
    script = SCRIPT.format(setup=shlex.quote(setup or ":"), command=shlex.quote(command), junit=shlex.quote(reports))
    with tempfile.TemporaryDirectory(prefix="loopdeck-route-") as name:
        folder = Path(name)
        with tarfile.open(folder / "sent", "w") as archive:
            tracked = checkout.git.names("ls-files", "-z", "--recurse-submodules")
            for path in dict.fromkeys([*tracked, *included(checkout.pool.git.cwd)]):
                archive.add(checkout.path / path, path, recursive=False)
        sent, back = (shlex.quote(str(folder / end)) for end in ("sent", "back"))
        remote = shlex.quote(f"sh -c {shlex.quote(script)}")
        outcome = checkout.run(f"{route} {remote} <{sent} >{back}", log=log, timeout_s=timeout_s, what=None)
        results = _unpack(folder / "back")
        if not results.get("status", b"").strip().isdigit():
            return None
        for number, report in enumerate(data for path, data in results.items() if path.startswith("report.")):
            (folder / f"{number}.xml").write_bytes(report)
        tests = junit_reports.read(junit_reports.reports(folder, "*.xml"))
    changed = tuple(os.fsdecode(path) for path in results.get("changed", b"").split(b"\0") if path)
    return CheckRun(int(results["status"]), outcome.seconds, outcome.tail, tests, changed)


def _unpack(path: Path) -> dict[str, bytes]:
    try:
        with tarfile.open(path) as archive:
            files = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
            return {name.removeprefix("./"): file.read() for name, file in files if file}
    except (tarfile.TarError, OSError):
        return {}
