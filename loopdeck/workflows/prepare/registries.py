"""The hosts that a project's packages come from, as its files, its owner's settings and its package managers say.

Any that these do not name is found when `prepare` tries the setup and the gate, whose caches start empty.
"""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from loopdeck.model.frozen import frozen
from loopdeck.model.sandbox import read_host
from loopdeck.sandbox.credentials import home_of


@frozen
class Ecosystem:
    files: str
    """Matches the names of its manifests, lock files and settings."""
    question: tuple[str, ...] = ()
    """A command that prints the registry in use, without the network."""
    settings: tuple[str, ...] = ()
    """The owner's files, from HOME."""
    variables: str = ""


_PIPS_OWN = "from pip._internal.models.index import PyPI as p; print(p.url, 'https://' + p.file_storage_domain)"
_ECOSYSTEMS = (
    Ecosystem(
        r"pyproject\.toml|setup\.(py|cfg)|requirements[\w.-]*\.txt|Pipfile(\.lock)?|uv\.toml|(uv|poetry|pdm)\.lock",
        ("python3", "-I", "-c", _PIPS_OWN),
        ("/etc/pip.conf", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", "/etc/uv/uv.toml"),
        r"(PIP|UV)_\w*INDEX\w*",
    ),
    Ecosystem(
        r"package(-lock)?\.json|yarn\.lock|\.npmrc|\.yarnrc(\.yml)?",
        ("npm", "config", "get", "registry", "--no-update-notifier", "--logs-max=0"),
        (".npmrc", ".yarnrc.yml"),
        r"(?i:\w*npm_\w*registry\w*)",
    ),
    Ecosystem(r"Cargo\.toml", settings=(".cargo/config.toml",), variables=r"CARGO_\w+_INDEX"),
    Ecosystem(r"go\.mod", ("go", "env", "GOPROXY")),
    Ecosystem(r"Gemfile", variables=r"BUNDLE_MIRROR\w+"),
)
_URL = r"https?://[^\s\"',|}]+"
_NAMING = re.compile(
    r"(?im)^(?:[^#;\n]{0,80}?(?:index[-_]url|registry(?:server)?)|-i|source(?= ['\"])|url(?=.*/simple))"
    rf"\W+(?:\w+\+)?({_URL})"
)
"""Only keys that name a registry. A plain `source` or `url` may be the project's home page."""
_PACKAGE = re.compile(rf"({_URL}\.(?:whl|tgz|tar\.gz))\b")
_MAX_FILES = 40
_MAX_HOSTS = 12


def registries(root: Path, tracked: Collection[str], env: Mapping[str, str]) -> list[str]:
    urls: list[str] = []
    for each in _ECOSYSTEMS:
        if own := sorted(name for name in tracked if re.fullmatch(each.files, PurePosixPath(name).name)):
            telling = [root / name for name in own][:_MAX_FILES]
            values = (value for name, value in env.items() if re.fullmatch(each.variables, name))
            urls += re.findall(_URL, " ".join([_answer(each.question, env), *values]))
            urls += _named_in([*telling, *(home_of(env) / name for name in each.settings)])
    return list(dict.fromkeys(_hosts(urls)))[:_MAX_HOSTS]


def _answer(question: tuple[str, ...], env: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        if question:
            # Not in the project, where a package manager may run its code or fetch another version of itself.
            asked = subprocess.run(
                question, cwd=tempfile.gettempdir(), env=env, input=b"", capture_output=True, timeout=20, check=False
            )
            return asked.stdout.decode(errors="replace")
    return ""


def _named_in(files: list[Path]) -> Iterator[str]:
    for path in files:
        with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(500_000)
            yield from (*_NAMING.findall(text), *_PACKAGE.findall(text))


def _hosts(urls: list[str]) -> Iterator[str]:
    for url in urls:
        with suppress(ValueError):
            yield read_host(url)
