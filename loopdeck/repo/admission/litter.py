"""What tools leave behind in a worktree, which is nobody's work."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_FOLDER = re.compile(
    r"node_modules|bower_components|jspm_packages|\.pnpm-store|\.npm|\.?venv|\.direnv|site-packages|__pypackages__|\.eggs"
    r"|__pycache__|\.[\w-]*cache|\.tox|\.nox|\.hypothesis|\.ipynb_checkpoints|.*\.egg-info|htmlcov|\.nyc_output"
    r"|\.gradle|\.terraform|\.turbo|\.next|\.nuxt|\.svelte-kit|\.dart_tool|\.stack-work"
)
_MARKS_A_FOLDER = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_FILE = re.compile(
    r".*\.(py[co]|sw[op]|tsbuildinfo|pid|orig|rej|bak|tmp|o|class|profraw|gcda)|.*\.log(\.\d+)?|.*~|core\.\d+"
    r"|\.DS_Store|Thumbs\.db|nohup\.out|\.coverage(\..*)?|\.\w+cache|\.\w+_history"
)
_TEST_DATA = re.compile(r"(^|/)_*(fixtures?|test_?data|test-data|examples?|samples?|golden)_*/|^tests?/.+/[^/]+\.log$")
_OUTPUT = re.compile(
    r"(^|/)(_?build|dist|out|output|target|bin|obj|_site|gen|generated|te?mp|\.tmp|logs?|vendor|deps|Pods|cmake-build-\w+"
    r"|coverage|reports?|test[-_](results?|reports?|output)|[\w-]+-reports?|\.idea|\.vscode|\.claude|\.codex|\.loopdeck)/"
    r"|\.(o|a|so|d|dll|dylib|exe|class|jar|whl|map|out|te?mp|bak|orig|lock|lcov|gcda|gcno|prof|profraw|test|tap|trx)$|~$"
    r"|(^|/)([^/]*(junit|coverage|lcov)[^/]*|TEST-[^/]*\.xml|(test[-_])?(report|results?)\.(xml|json|html))$"
    r"|(^|/)\.opencode/(\.gitignore|package(-lock)?\.json)$"
)


class Litter:
    """Tells a worktree's litter from its work. What the base tracks is never litter."""

    def __init__(self, worktree: Path, tracked: Iterable[str]) -> None:
        self._tracked = set(tracked)
        self._is_tracked_folder = cache(lambda folder: any(path.startswith(f"{folder}/") for path in self._tracked))
        self._is_marked = cache(
            lambda folder: any(os.path.exists(worktree / folder / name) for name in _MARKS_A_FOLDER)
        )

    def holding(self, path: str) -> str:
        """The outermost folder of litter that holds a path, or the path if it is litter itself. Else empty."""
        if path in self._tracked:
            return ""
        parts = path.rstrip("/").split("/")
        for depth, name in enumerate(parts, 1):
            place = "/".join(parts[:depth])
            if _TEST_DATA.search(place) and name != "__pycache__":
                continue
            if (_FOLDER.fullmatch(name) or self._is_marked(place)) and not self._is_tracked_folder(place):
                return place
        return path if _FILE.fullmatch(parts[-1]) and not _TEST_DATA.search(path) else ""


def is_test_data(path: str) -> bool:
    return bool(_TEST_DATA.search(path))


def is_output(path: str) -> bool:
    """Whether an ignored path looks like what a build or a test run writes."""
    return bool(_OUTPUT.search(path))
