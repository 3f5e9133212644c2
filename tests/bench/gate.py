"""What it costs to start each gate as a fresh clone would."""

import shutil
import time
from statistics import median

from loopdeck.repo.checkouts import Checkouts, Setup
from loopdeck.repo.git import Git
from tests.bench.figures import Figure, digits
from tests.bench.stage import run, sandbox
from tests.support import commit

TRACKED, INSTALLED, ROUNDS = 5000, 5000, 5


def _fill(folder, files):
    for number in range(files):
        path = folder / f"part{number // 50}/file{number}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"line {number}\n" * 100)


def gate():
    with sandbox() as repo:
        cache, clone, log = (repo.parent / name for name in ("cache", "clone", "gate.log"))
        _fill(repo / "src", TRACKED)
        _fill(cache, INSTALLED)
        # As uv and pnpm install: by hard links from a cache outside the checkout.
        install = f"cp -al {cache} deps"
        commits = [commit(repo, {".gitignore": "deps\n", "round": str(number)}) for number in range(ROUNDS + 1)]

        def gated(checkouts, revision):
            began = time.perf_counter()
            with checkouts.lease(revision, log) as checkout:
                assert checkout.check("true", log=log, timeout_s=60).ok
            return time.perf_counter() - began

        def cloned():
            began = time.perf_counter()
            run(repo, "git", "clone", "--quiet", ".", str(clone))
            run(clone, "sh", "-c", install)
            shutil.rmtree(clone)
            return time.perf_counter() - began

        bare = Checkouts(Git(repo), repo.parent / "bare")
        with_setup = Checkouts(Git(repo), repo.parent / "with-setup", Setup(install))
        # The first round makes the checkouts, which a loop does once.
        rounds = [(gated(bare, each), gated(with_setup, each), cloned()) for each in commits][1:]
    alone, ours, theirs = map(median, zip(*rounds, strict=True))
    yield Figure(f"A fresh gate, {TRACKED:,} files, no setup", f"{digits(alone)} s")
    result = f"{digits(ours)} s; a new clone {digits(theirs)} s; {ours / theirs:.2f}x"
    yield Figure(f"With a setup that installs {INSTALLED:,} files", result)
