"""The model services that the owner has connected OpenCode to, which it calls providers."""

from __future__ import annotations

import re
from pathlib import Path

from loopdeck.providers.common import endpoints, jsonc
from loopdeck.providers.common.jsonl import Record, as_record, as_records, as_text, as_texts, json_file
from loopdeck.providers.opencode import config
from loopdeck.providers.opencode.config import Env

_KNOWN: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "anthropic": (("ANTHROPIC_API_KEY",), ("api.anthropic.com",)),
    "openai": (("OPENAI_API_KEY",), ("api.openai.com", "chatgpt.com", "auth.openai.com")),
    "google": (("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"), ("generativelanguage.googleapis.com",)),
    "opencode": (("OPENCODE_API_KEY",), ("opencode.ai",)),
    "openrouter": (("OPENROUTER_API_KEY",), ("openrouter.ai",)),
    "github-copilot": ((), ("api.github.com", "*.githubcopilot.com")),
    "groq": (("GROQ_API_KEY",), ("api.groq.com",)),
    "mistral": (("MISTRAL_API_KEY",), ("api.mistral.ai",)),
    "xai": (("XAI_API_KEY",), ("api.x.ai",)),
    "cerebras": (("CEREBRAS_API_KEY",), ("api.cerebras.ai",)),
    "amazon-bedrock": (("AWS_BEARER_TOKEN_BEDROCK",), ()),
}
"""Keys and hosts. OpenCode's catalogue is there only once it has run, and leaves out hosts that a library knows."""
_VARIABLE = re.compile(r"\{env:(\w+)\}|\$\{(\w+)\}")


def connected(env: Env, cwd: Path | None = None) -> set[str]:
    """Those with a sign-in, a key or settings. The free models that OpenCode falls back on count only if chosen."""
    signed_in = jsonc.parsed(env.get("OPENCODE_AUTH_CONTENT", "")) or json_file(sign_in_file(env))
    found = {*signed_in, *chosen(env, cwd)}
    found |= {name for _, each in config.settings(env, cwd) for name in as_record(each.get("provider"))}
    found |= {name for name, (keys, _) in _KNOWN.items() if any(map(env.get, keys))}
    # Other variables in the catalogue, such as GITHUB_TOKEN, are mostly set for something else.
    keyed = ((name, key) for name, each in _catalogue(env).items() for key in as_texts(as_record(each).get("env")))
    return found | {name for name, key in keyed if key.endswith("_API_KEY") and env.get(key)}


def chosen(env: Env, cwd: Path | None = None) -> list[str]:
    """The services of the models in the settings, that of the default model first."""
    sources = config.settings(env, cwd)
    recent = as_records(json_file(config.folder(env, "STATE") / "model.json").get("recent"))[:1]
    default = config.latest(sources, "model")[1] or next((each.get("providerID") for each in recent), "")
    agents = (as_record(agent) for _, each in sources for agent in as_record(each.get("agent")).values())
    models = (default, config.latest(sources, "small_model")[1], *(agent.get("model") for agent in agents))
    return [name for model in models if (name := _expanded(as_text(model), env).partition("/")[0])]


def sign_in_file(env: Env) -> Path:
    return config.folder(env, "DATA") / "auth.json"


def access(env: Env, cwd: Path, names: set[str]) -> tuple[list[str], list[str]]:
    """The addresses of these services, and the variables and files that they sign in with."""
    urls: list[str] = []
    keys: list[str] = []
    sources, catalogue = config.settings(env, cwd), _catalogue(env)
    for name in sorted(names):
        own = [as_record(as_record(each.get("provider")).get(name)) for _, each in sources]
        for entry in (as_record(catalogue.get(name)), *own):
            urls += [as_text(entry.get("api")), *endpoints.base_urls(entry)]
            keys += as_texts(entry.get("env"))
        keys += re.findall(r"\{env:(\w+)\}", str(own))
        urls += [*_KNOWN.get(name, ((), ()))[1], env.get(f"{name.upper()}_BASE_URL", "")]
        if name == "amazon-bedrock":
            region = as_text(config.latest(sources, "provider", name, "options", "region")[1])
            urls += endpoints.bedrock_hosts({"AWS_REGION": region} if region else env)
            keys += endpoints.AWS_SIGN_IN
        elif name.startswith("google-vertex"):
            urls += endpoints.vertex_hosts(env.get("VERTEX_LOCATION") or env.get("GOOGLE_CLOUD_LOCATION", "global"))
            keys += endpoints.GOOGLE_SIGN_IN
        elif name == "azure":
            urls.append("${AZURE_RESOURCE_NAME}.openai.azure.com")
    return [_expanded(url, env) for url in urls if url], keys


def _catalogue(env: Env) -> Record:
    return json_file(Path(env.get("OPENCODE_MODELS_PATH") or config.folder(env, "CACHE") / "models.json"))


def _expanded(text: str, env: Env) -> str:
    return _VARIABLE.sub(lambda found: env.get(found[1] or found[2], ""), text)
