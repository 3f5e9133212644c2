"""The owner's well-known credentials, which lanes and gates do not get."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_FILES = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential .config/git/credentials
    .config/gh .config/glab-cli .config/hub .config/tea .config/github-copilot .local/share/forgejo-cli
    .aws .azure .config/gcloud .kube .oci .config/doctl .config/hcloud .fly .config/rclone .s3cfg .boto .wrangler
    .config/.wrangler .config/netlify .local/share/com.vercel.cli .databrickscfg .terraformrc .pulumi/credentials.json
    .terraform.d/credentials.tfrc.json .vault-token .config/sops .docker/config.json .config/containers/auth.json
    .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml
    .gem/credentials .local/share/gem/credentials .hex/hex.config .config/composer/auth.json .composer/auth.json
    .cache/huggingface/token .cache/huggingface/stored_tokens .npmrc .yarnrc.yml .gradle/gradle.properties
    .m2/settings.xml .password-store .local/share/keyrings .local/share/python_keyring .config/op .1password
    .pgpass .my.cnf .mozilla .config/google-chrome .config/chromium Library/Keychains
    .claude/.credentials.json .claude.json .codex/auth.json .pi/agent/auth.json .gemini/oauth_creds.json
    .local/share/opencode/auth.json .local/share/opencode/mcp-auth.json .copilot/config.json
"""
_IN_APPLICATION_SUPPORT = (
    "Google/Chrome",
    "Chromium",
    "Firefox",
    "com.vercel.cli",
    "pypoetry/auth.toml",
    "sops",
    "doctl",
)
"""Where macOS has some of those."""
_SECRET_LINES = {
    ".npmrc": r"(?im)^[^=\n]*(_auth|_password|keyfile)[^=\n]*=.*\n?",
    ".yarnrc.yml": r"(?m)^\s*npmAuth\w+:.*\n?",
    "gradle.properties": r"(?im)^[^=\n]*(pass|token|secret|key)[^=\n]*=.*\n?",
    "settings.xml": r"(?s)<servers>.*?</servers>",
}
"""Patterns of the secret lines in files that also name the package registry, so that only the secrets are hidden."""
_MOVED_BY = (
    *("GH_CONFIG_DIR", "GNUPGHOME", "NETRC", "KUBECONFIG", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "SSH_AUTH_SOCK"),
)
_VARIABLES = re.compile(
    r"SSH_AUTH_SOCK|SSH_AGENT_PID|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|(GIT|SSH)_ASKPASS|VSCODE_GIT_\w+|OP_SESSION_\w+"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|SECURITY_TOKEN|BEARER_TOKEN\w*|CONTAINER_\w+)"
    r"|GOOGLE_(APPLICATION_)?CREDENTIALS|(?i:npm_config_.*_auth\w*)|SOPS_AGE_KEY|COPILOT_GITHUB_TOKEN"
    r"|(GH|GITHUB|GITLAB|GLAB|GL|GITEA|FORGEJO|BITBUCKET|CI_JOB|HOMEBREW|ACTIONS|AZURE|ARM|GOOGLE|GCP|CLOUDSDK|CF"
    r"|CLOUDFLARE|DIGITALOCEAN|HCLOUD|FLY|HEROKU|VERCEL|NETLIFY|PULUMI|TF|VAULT|OP|DOPPLER|NPM|NODE_AUTH|YARN|PYPI|TWINE"
    r"|UV|POETRY|FLIT|HATCH|CARGO|GEM|RUBYGEMS|HEX|NUGET|DOCKER|DOCKERHUB|HF|HUGGING_FACE|CODECOV|SENTRY|SLACK"
    r"|NTFY)_(\w+_)?(TOKEN|PASSWORD|SECRET|API_KEY|PAT)(_\w+)?"
)
MODEL_VARIABLES = re.compile(
    r"(ANTHROPIC|OPENAI|CODEX|GEMINI|OPENROUTER)_(API_KEY|AUTH_TOKEN)|CLAUDE_CODE_OAUTH_TOKEN"
    r"|COPILOT_PROVIDER_(API_KEY|BEARER_TOKEN|HEADERS)"
)
"""The models' API keys, which lanes need and gates do not."""


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def files(env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    """The credential files that exist, each with the name that an opening uses for it, and its path."""
    # A tool is often told that it has no credentials by pointing it at /dev/null, which must stay as it is.
    return ((name, path) for name, path in _places(env) if os.path.exists(path) and not path.is_char_device())


def moved_by(changed: Mapping[str, str], env: Mapping[str, str]) -> list[str]:
    """Where credential files are in only one of two environments, whether or not they exist yet."""
    places = {path for _, path in _places(changed)} ^ {path for _, path in _places(env)}
    return sorted(str(path) for path in places if not path.is_char_device())


def _places(env: Mapping[str, str]) -> Iterator[tuple[str, Path]]:
    home = home_of(env)
    moved = {".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME", ".cargo": "CARGO_HOME"}
    moved |= {".claude": "CLAUDE_CONFIG_DIR", ".codex": "CODEX_HOME", ".pi/agent": "PI_CODING_AGENT_DIR"}
    moved |= {".copilot": "COPILOT_HOME"}
    names = [*_FILES.split(), *(f"Library/Application Support/{name}" for name in _IN_APPLICATION_SUPPORT)]
    found = [(f"~/{name}", home / name) for name in names]
    found += [
        (f"~/{name}", Path(env[variable], name.removeprefix(f"{folder}/")))
        for folder, variable in moved.items()
        for name in _FILES.split()
        if env.get(variable) and name.startswith(f"{folder}/")
    ]
    found += [(name, Path(part)) for name in _MOVED_BY for part in env.get(name, "").split(os.pathsep) if part]
    if claude := env.get("CLAUDE_CONFIG_DIR"):
        found.append(("~/.claude.json", Path(claude, ".claude.json")))
    return ((name, path) for name, path in found if path.is_absolute() and path != home)


def own_settings(env: Mapping[str, str]) -> list[Path]:
    """loopdeck's settings, which nothing opens: whoever reads the phone's topic there can answer the owner's cards."""
    base = env.get("XDG_CONFIG_HOME", "")
    folder = (Path(base) if os.path.isabs(base) else home_of(env) / ".config") / "loopdeck"
    # The whole folder is hidden, and is made for that, so a topic that is set up while a sandbox runs stays unseen.
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    folder, file = folder.resolve(), (folder / "config.toml").resolve()
    return [path for path in (folder, *([] if file.is_relative_to(folder) else [file])) if os.path.exists(path)]


def secret_lines(hidden: Path, env: Mapping[str, str]) -> str:
    """The pattern of what to leave out of a file, or nothing if it is all secret. It may be the target of a link."""
    names = (path.name for _, path in files(env) if path.name in _SECRET_LINES and path.resolve() == hidden)
    return _SECRET_LINES.get(next(names, ""), "")


def variables(env: Mapping[str, str], *, models: bool) -> list[str]:
    return [name for name in env if _VARIABLES.fullmatch(name) or (models and MODEL_VARIABLES.fullmatch(name))]


def without_forge_logins(env: Mapping[str, str]) -> dict[str, str]:
    """Changes to an environment after which `gh` finds no login, and git no agent. Its files can still be read."""
    tokens = [
        name for name in variables(env, models=False) if name.startswith(("GH_", "GITHUB_", "GITEA_", "FORGEJO_"))
    ]
    hidden = dict.fromkeys((*tokens, "GIT_ASKPASS", "SSH_AUTH_SOCK"), "")
    # With no login, git would ask for one on the lane's terminal, and wait all night.
    return hidden | {"GH_CONFIG_DIR": "/nonexistent/loopdeck-hides-the-login", "GIT_TERMINAL_PROMPT": "0"}


def logged_out(env: Mapping[str, str]) -> dict[str, str]:
    """The whole environment for a command that runs agents' code, and must not act on the forge as the owner."""
    return {**env, **without_forge_logins(env), **without_git_helpers(env)}


def without_git_helpers(env: Mapping[str, str]) -> dict[str, str]:
    """Changes to an environment that add an empty credential helper, which clears git's list of them."""
    count = int(given) if (given := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
    setting = {f"GIT_CONFIG_KEY_{count}": "credential.helper", f"GIT_CONFIG_VALUE_{count}": ""}
    return setting | {"GIT_CONFIG_COUNT": str(count + 1)}
