"""Finds the hosts that a CLI's settings make it call, so that a sandbox can allow them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

AWS_SIGN_IN = (
    *("~/.aws", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
)
GOOGLE_SIGN_IN = ("~/.config/gcloud", "GOOGLE_APPLICATION_CREDENTIALS")
_ADDRESS_KEY = re.compile(r"(?i)base_?url$")


def base_urls(settings: object) -> Iterator[str]:
    """The values of keys such as `base_url`, `baseUrl` and `ANTHROPIC_BASE_URL`, at any depth."""
    if isinstance(settings, Mapping):
        for key, value in settings.items():
            yield from [value] if isinstance(value, str) and _ADDRESS_KEY.search(key) else base_urls(value)
    elif isinstance(settings, list):
        for value in settings:
            yield from base_urls(value)


def urls_in(args: Sequence[str]) -> list[str]:
    return re.findall(r"""https?://[^\s"',}]+""", " ".join(args))


def bedrock_hosts(env: Mapping[str, str]) -> tuple[str, ...]:
    region = env.get("AWS_REGION") or env.get("AWS_DEFAULT_REGION") or "us-east-1"
    services = ("bedrock-runtime", "bedrock", "sts", "oidc", "portal.sso")
    return (*(f"{name}.{region}.amazonaws.com" for name in services), f"bedrock-mantle.{region}.api.aws")


def vertex_hosts(region: str) -> tuple[str, ...]:
    return "aiplatform.googleapis.com", f"{region}-aiplatform.googleapis.com", "oauth2.googleapis.com"
