"""Which paths need a review before they land."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from functools import lru_cache

MAX_ALTERNATIVES = 1000
_WORDS = (
    "auth,authn,authz,oauth,oauth2,authentication,authorization,authorisation,rbac,"
    "secret,secrets,credential,credentials,password,passwords,privacy,gdpr,tenant,tenants,tenancy"
)
DEFAULT_GUARDED = (
    # As a whole word of a name: `auth.py` and `user_auth/`, but not `author.py`.
    f"{{,*[._-]}}{{{_WORDS}}}{{,[._-]*}}",
    "{.env,.env.*,*.pem,*.key,*.p12,*.pfx,.npmrc,.netrc}",
    "{migrations,migration,migrate,alembic,*.sql}",
    "{terraform,*.tf,*.tfvars,Pulumi.*,cloudformation,ansible}",
    "{k8s,kubernetes,helm,Chart.yaml,kustomization.y*ml}",
    "{.github/workflows,.github/actions,.gitlab-ci.yml,.circleci,Jenkinsfile,CODEOWNERS}",
    "{release-please*,.release-please*}",
    "{deploy,deployment,deployments,deploy.*,Dockerfile*,docker-compose*,compose.y*ml,fly.toml,vercel.json,Procfile}",
    "{LOOP.md,loopdeck.toml,.worktreeinclude,.gitmodules,.gitattributes,.githooks,.husky}",
    # What agents obey: a lane that changes these changes what later lanes may do.
    "{.claude,.codex,.pi,.agents,.gemini,.mcp.json,AGENTS.md,CLAUDE.md}",
)


def split_globs(text: str) -> tuple[str, ...]:
    """Commas separate globs, but not inside braces."""
    globs, depth = [""], 0
    for character in text.replace("`", ""):
        depth = max(0, depth + (character == "{") - (character == "}"))
        if character in ",;" and not depth:
            globs.append("")
        else:
            globs[-1] += character
    found = []
    for glob in (part.strip(" \t\"'") for part in globs):
        # `db/** api/**` may be two globs or one with a space. Guarding too much is the safe mistake.
        found += [glob, *glob.split()] if " " in glob and "{" not in glob else [glob]
    return tuple(dict.fromkeys(glob for glob in found if glob and glob.lower() != "none"))


def expand(glob: str) -> list[str]:
    """Its alternatives. One with too many stands for every path."""
    waiting = [glob]
    done: list[str] = []
    for _ in range(4 * MAX_ALTERNATIVES):
        if not waiting:
            return done
        text = waiting.pop()
        if found := re.search(r"\{([^{}]*)\}", text):
            waiting += [text[: found.start()] + part.strip() + text[found.end() :] for part in found[1].split(",")]
        else:
            done.append(text)
    return ["**"]


@lru_cache(maxsize=256)
def _compile(glob: str) -> list[list[re.Pattern[str] | None]]:
    """For each alternative its segments, with None for `**`."""
    anywhere, anchored = [], []
    for text in expand(glob):
        segments = [part for part in text.split("/") if part not in ("", ".")]
        if "/" in text.rstrip("/"):
            anchored.append([None if part == "**" else re.compile(_segment(part), re.I) for part in segments])
        elif segments:
            anywhere.append(_segment(segments[0]))
    return [*anchored, [None, re.compile("|".join(anywhere), re.I)]] if anywhere else anchored


def _segment(glob: str) -> str:
    # Web frameworks have folders that are really named `[id]`.
    return rf"{translate(glob)}|{re.escape(glob)}\Z" if "[" in glob else translate(glob)


def matches(glob: str, path: str) -> bool:
    """As in .gitignore, but in any case: a glob with no slash matches at any depth, and a folder means all in it."""
    names = path.split("/")
    for segments in _compile(glob):
        reached = {0}
        for segment in segments:
            if segment is None:
                reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
            else:
                reached = {index + 1 for index in reached if index < len(names) and segment.match(names[index])}
        if reached:
            return True
    return False


def guarded_paths(paths: Iterable[str], extra_globs: Iterable[str] = ()) -> list[str]:
    globs = (*DEFAULT_GUARDED, *extra_globs)
    return [path for path in paths if any(matches(glob, path) for glob in globs)]
