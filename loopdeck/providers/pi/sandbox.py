"""What pi needs in a sandbox."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from pathlib import Path

from loopdeck.model.sandbox import CliNeeds
from loopdeck.providers.common import endpoints
from loopdeck.providers.common.jsonl import as_record, json_file
from loopdeck.providers.pi import sessions
from loopdeck.providers.pi.program import models, provider_of
from loopdeck.providers.ports import Install, LaunchOptions

_CATALOGUE = "@earendil-works/pi-ai/dist/providers/data"
_SIGN_IN_HOSTS = {
    "anthropic": ("platform.claude.com", "console.anthropic.com"),
    "openai-codex": ("auth.openai.com",),
    "github-copilot": ("api.github.com", "*.githubcopilot.com"),
    "google-ai-ultra": ("oauth2.googleapis.com",),
}
_SIGN_IN = {
    "amazon-bedrock": endpoints.AWS_SIGN_IN,
    "google-vertex": endpoints.GOOGLE_SIGN_IN,
    "github-copilot": ("COPILOT_GITHUB_TOKEN",),
    "huggingface": ("HF_TOKEN",),
    "azure": ("AZURE_OPENAI_API_KEY",),
    **dict.fromkeys(("cloudflare-ai-gateway", "cloudflare-workers-ai"), ("CLOUDFLARE_API_KEY",)),
}


def needs(install: Install, start: LaunchOptions) -> CliNeeds:
    folder, env = sessions.agent_folder(install.env), install.env
    usual = "" if {"--provider", "--model"} & set(start.extra_args) else provider_of(install, start.model)
    # When nothing says which it will choose, it may be any that is signed in.
    serving = {usual} if usual else {model.id.partition("/")[0] for model in models(install)}
    custom = as_record(json_file(folder / "models.json").get("providers"))
    urls = [*endpoints.urls_in(start.extra_args), env.get("AZURE_OPENAI_BASE_URL", "")]
    for name in sorted(serving):
        urls += [*endpoints.base_urls(custom.get(name)), *_built_in_urls(install, name), *_SIGN_IN_HOSTS.get(name, ())]
    urls += endpoints.bedrock_hosts(env) if "amazon-bedrock" in serving else ()
    urls += endpoints.vertex_hosts(env.get("GOOGLE_CLOUD_LOCATION", "global")) if "google-vertex" in serving else ()
    return CliNeeds(
        tuple(dict.fromkeys(urls)),
        tuple(each for name in serving for each in _SIGN_IN.get(name, ())),
        folder,
        scratch=("*.lock", "*.log"),
        folders=(sessions.folder_for(env, start.cwd),),
        files=(folder / "auth.json",),
        optional_hosts=("pi.dev", "github.com", "api.github.com"),
    )


def _built_in_urls(install: Install, provider: str) -> Iterator[str]:
    """From the list of models that is installed with pi."""
    program = Path(shutil.which(install.program, path=install.env.get("PATH")) or install.program).resolve()
    for parent in program.parents:
        yield from endpoints.base_urls(json_file(parent / "node_modules" / _CATALOGUE / f"{Path(provider).name}.json"))
