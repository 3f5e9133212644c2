"""Finds likely secrets by name and by content, and hides them in what is shown. Nothing here asks a server."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module

HIDDEN = "[hidden: a likely secret]"
_NAME = re.compile(
    r"(^|/)(id_(rsa|dsa|ecdsa|ed25519)(_sk)?|[^/]*\.env|\.env\.[^/.]+(\.local)?|[._]netrc|\.pgpass|\.git-credentials"
    r"|\.pypirc|\.htpasswd|\.aws/credentials|\.kube/config|kubeconfig|\.docker/config\.json|\.dockercfg|\.vault[_-]\w+"
    r"|\.?credentials\.json|(client_secret|service[_-]?account)[^/]*\.json|\.?secrets\.(json|ya?ml|toml)"
    r"|[^/]+\.(key|p12|pfx|jks|keystore|kdbx|ppk|tfstate(\.backup)?))$",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(
    r"(^|[._-])(example|sample|template|tmpl|dist|defaults?|schema|test|testing|pub|public)([._-]|$)|\.([jt]s|md)$",
    re.IGNORECASE,
)
_ENCRYPTED = re.compile(r"\A(\x00GITCRYPT|\$ANSIBLE_VAULT)|ENC\[AES256_GCM,")
_DETECTORS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "npm.NpmDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
)
_NEWER_TOKENS = re.compile(
    r"(?<![\w-])(?:sk-(?:ant|proj|svcacct|or)-|github_pat_|AIza|GOCSPX-|hf_|npm_|whsec_|AGE-SECRET-KEY-)[\w-]{20,}"
    r"|\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}"
)
_SECRET_WORD = r"(?:secret|passw(?:or)?d|passphrase|_pass\b|token|(?:api|access|private|signing|encryption)[_-]?key)"
_ASSIGNED = re.compile(
    rf"""(?:{_SECRET_WORD}\w{{0,20}}["'\]]{{0,2}}[ \t]*(?::=|=>|[:=>])|\bbearer )[ \t]*(["']?)"""
    r"([\w+/=~!@#%^&*-]{12,200}+)(?![(\[]|\.\w)",
    re.IGNORECASE,
)
_NAME_IN_CODE = re.compile(r"\w*(Key|Token|Secret|Password)\w*|[A-Za-z_]*[a-z]{8}[A-Za-z_]*")
_IN_A_URL = re.compile(r"://[^\s:/@]{0,100}:([^\s/@\"']{12,200})@")
# The header alone is in any code that handles keys, so the key itself has to follow.
_KEY = re.compile(r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(.{40,20000}?)(?:-----END|\Z)", re.DOTALL)
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40,}={0,2}|(?<=\n)[A-Za-z0-9+/]{12,}={0,2}(?=\r?\n\Z)")
_LONG_WORD = re.compile(r"[A-Za-z0-9_+-]{16,}")
_PLAIN_WORDS = re.compile(r"[_/-]*+(?:(?:[A-Z]?[a-z]{2,}+|[A-Z]{2,15}+(?=\d*(?:[_-]|$)))\d{0,3}+[_/=-]*+)++")
_MADE_UP = re.compile(
    r"example|sample|dummy|fake|change.?me|placeholder|your[_-]|test|x{5}|0{6}|123456|abcdef|[{<]|^[$%]", re.IGNORECASE
)
_MIN_BITS_A_CHARACTER = 3.2
_CONTEXT_CHARACTERS = 300


def holds_secret(text: str) -> bool:
    return any(find(text))


def hidden(text: str) -> str:
    """The text with each likely secret replaced."""
    return _without(text, find(text))


def hidden_in_bytes(data: bytes | bytearray) -> bytes:
    return hidden(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def hidden_in_hunks(path: str, hunks: str) -> str:
    """The lines and their signs stay. Of a file with a secret's name, only the names of its variables are shown."""
    if has_secret_name(path):
        return re.sub(r"(?m)^([-+ ](?:(?:export )?[A-Z_][A-Z0-9_]*=)?).+$", rf"\1{HIDDEN}", hunks)
    return _without(hunks, find(re.sub(r"(?m)^[-+ ]", "", hunks)))


def hidden_in_patch(patch: bytes) -> bytes:
    files = []
    for file in re.split(r"(?m)^(?=diff --git )", patch.decode(errors="surrogateescape")):
        path = file.partition("\n")[0].rpartition(" b/")[2].strip('"')
        head, start, body = file.partition("\n@@ ")
        if start:
            files.append(head + start + hidden_in_hunks(path, body))
        else:
            head, start, _ = file.partition("\nGIT binary patch\n")
            files.append(f"{head}\n{HIDDEN}\n" if start and has_secret_name(path) else file)
    return "".join(files).encode(errors="surrogateescape")


def has_secret_name(path: str) -> bool:
    return bool(_NAME.search(path)) and not _TEMPLATE.search(path.rpartition("/")[2])


def is_encrypted(text: str) -> bool:
    return bool(_ENCRYPTED.search(text))


def private_keys(text: str) -> Iterator[tuple[str, str]]:
    for key in _KEY.finditer(text):
        yield from (("private key", part) for part in _KEY_LINE.findall(key[1]))


def find(text: str) -> Iterator[tuple[str, str]]:
    """The kind and the value of each likely secret."""
    yield from private_keys(text)
    for quote, value in _ASSIGNED.findall(text):
        if _looks_real(value) and (quote or not _NAME_IN_CODE.fullmatch(value)):
            yield "password or token", value
    yield from (("password in a URL", value) for value in _IN_A_URL.findall(text) if _looks_real(value))
    for piece in _around_random_words(text):
        for kind, pattern in _token_patterns():
            for match in pattern.finditer(piece):
                # A pattern's group is the secret, or else only its prefix.
                value = max((group or "" for group in match.groups()), key=len, default="")
                if _looks_real(value := value if len(value) >= 12 else match[0]):
                    yield kind, value


def owners_values(env: Mapping[str, str], files: Iterable[str]) -> set[str]:
    """The secrets in the owner's environment and private files. A copy of one is not made up, wherever it is."""
    texts = (*(f"{name}={value}" for name, value in env.items() if re.search(_SECRET_WORD, name, re.I)), *files)
    return {value for text in texts for _, value in find(text)}


def _without(text: str, found: Iterable[tuple[str, str]]) -> str:
    for value in sorted({value for _, value in found}, key=len, reverse=True):
        text = text.replace(value, HIDDEN)
    return text


def _around_random_words(text: str) -> Iterator[str]:
    """Most texts have none, and so never load the library or run its patterns, which are slow on a long line."""
    for word in _LONG_WORD.finditer(text):
        start, end = word.span()
        if word[0] != word[0].lower() and not _PLAIN_WORDS.fullmatch(word[0]):
            before = text[max(0, start - _CONTEXT_CHARACTERS) : start].rpartition("\n")[2]
            after = text[start : min(end, start + 2000) + _CONTEXT_CHARACTERS].partition("\n")[0]
            if not re.search(r"\bsha\d+[-:=]", before + after):
                yield before + after


@cache
def _token_patterns() -> list[tuple[str, re.Pattern[str]]]:
    # Imported late: the library takes longer to load than a command takes to run.
    found = [("API token", _NEWER_TOKENS)]
    for name in _DETECTORS:
        module, _, detector = name.partition(".")
        plugin = getattr(import_module(f"detect_secrets.plugins.{module}"), detector)()
        found += [(plugin.secret_type, pattern) for pattern in plugin.denylist]
    return found


def _looks_real(value: str) -> bool:
    if len(value) < 12 or _PLAIN_WORDS.fullmatch(value) or _MADE_UP.search(value):
        return False
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * math.log2(share) for share in shares) >= _MIN_BITS_A_CHARACTER
