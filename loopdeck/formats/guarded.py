"""Which paths need a review before they land."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product

MAX_ALTERNATIVES = 1000
_WORDS = (
    "auth,authn,authz,oauth,oauth2,authentication,authorization,authorisation,rbac,"
    "secret,secrets,credential,credentials,password,passwords,privacy,gdpr,tenant,tenants,tenancy"
)
DEFAULT_GUARDED = (
    # These match a whole word of a name: `auth.py` and `user_auth/`, but not `author.py`.
    f"{{,*[._-]}}{{{_WORDS}}}{{,[._-]*}}",
    "{.env,.env.*,*.pem,*.key,*.p12,*.pfx,.npmrc,.netrc}",
    "{migrations,migration,migrate,alembic,*.sql}",
    "{terraform,*.tf,*.tfvars,Pulumi.*,cloudformation,ansible}",
    "{k8s,kubernetes,helm,Chart.yaml,kustomization.y*ml}",
    "{.github/workflows,.github/actions,.gitlab-ci.yml,.circleci,Jenkinsfile,CODEOWNERS}",
    "{release-please*,.release-please*}",
    "{deploy,deployment,deployments,deploy.*,Dockerfile*,docker-compose*,compose.y*ml,fly.toml,vercel.json,Procfile}",
    "{LOOP.md,loopdeck.toml,.worktreeinclude,.gitmodules,.gitattributes,.githooks,.husky}",
    # Agents' instructions and settings: a lane that changes these changes what later lanes may do.
    "{.claude,.codex,.pi,.agents,.gemini,.mcp.json,AGENTS.md,CLAUDE.md}",
    "{.opencode,opencode.json,opencode.jsonc}",
    ".github/{copilot,copilot-instructions.md,instructions,agents,hooks,mcp.json}",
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
        # `db/** api/**` may be two globs or one with a space, so keep both readings: guarding too much is safer.
        found += [glob, *glob.split()] if " " in glob and "{" not in glob else [glob]
    return tuple(dict.fromkeys(glob for glob in found if glob and glob.lower() != "none"))


@lru_cache(maxsize=256)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    # Imported late, so that a deck that runs no loop starts faster.
    import bracex
    from wcmatch.glob import DOTGLOB, GLOBSTAR, IGNORECASE, translate

    def either(patterns: list[str]) -> re.Pattern[str]:
        return re.compile("|".join(translate(patterns, flags=GLOBSTAR | DOTGLOB | IGNORECASE, limit=0)[0]) or "(?!)")

    try:
        found = [
            each for glob in globs for each in bracex.expand(_tidy(glob), keep_escapes=True, limit=MAX_ALTERNATIVES)
        ]
    except bracex.ExpansionLimitException:
        # With too many alternatives, match every path: guarding too much is safer.
        return lambda path: True
    anywhere = either([each for glob in found if "/" not in glob.rstrip("/") for each in _spellings(glob)])
    anchored = either([f"/{each}/**" for glob in found if "/" in glob.rstrip("/") for each in _spellings(glob)])
    return lambda path: bool(anchored.match(f"/{path}/")) or any(map(anywhere.match, path.split("/")))


def _tidy(glob: str) -> str:
    """`{a, b}` means `{a,b}` and `{a}` means `a`, unlike in a shell."""
    glob = re.sub(r"(?<=[{,])\s+|\s+(?=[,}])", "", glob) if "{" in glob else glob
    return re.sub(r"\{([^{},]*)\}", r"\1", glob)


def _spellings(glob: str) -> list[str]:
    """The glob with its brackets both as a character set and as literals, since web frameworks name folders `[id]`."""
    names = ({name, name.replace("[", r"\[")} for name in glob.split("/") if name not in ("", "."))
    return ["/".join(each) for each in product(*names)]


def matches(glob: str, path: str) -> bool:
    """Match as .gitignore does, ignoring case: a glob with no slash matches at any depth, and a folder matches all in
    it.
    """
    return _matcher((glob,))(path)


def guarded_paths(paths: Iterable[str], extra_globs: Iterable[str] = ()) -> list[str]:
    return list(filter(_matcher((*DEFAULT_GUARDED, *extra_globs)), paths))
