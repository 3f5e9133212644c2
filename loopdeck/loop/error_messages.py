"""What the words of a CLI's failure say about its cause. They are the same for every provider."""

from __future__ import annotations

import re

_NO_CREDIT = re.compile(r"(?i)credit balance|out of credits?|insufficient_quota|quota exceeded|billing")
_LIMIT_OF_A_MODEL = re.compile(
    r"(?i)\b(?:opus|sonnet|haiku|fable)\b[\w .]* (?:limit|usage)|usage limit for \S|switch (?:to another )?models?"
)
_OF_THE_CONVERSATION = re.compile(
    r"(?i)too (?:long|large|many (?:tokens|images))|context.(?:window|length|limit)|maximum (?:context|prompt)"
    r"|content.(?:filter|policy|management)|usage polic|flagged|invalid.prompt|safety|messages[.\[]\d|input\[\d"
    r"|tool.use|during compaction"
)
_OF_THE_SET_UP = re.compile(r"(?i)\bmodel\b|model_not_found|parameter")
# Codex gives a 400 as the API's own JSON, with no status.
_REFUSED = re.compile(
    r"(?i)(?:^|error:? |status |\()4(?:00|03|04|13|22)\b|^\{|invalid_request|bad request|selected model"
)
_PASSES = re.compile(r"(?i)(?:^|error:? |status:? |attempts: )5\d\d\b|overloaded|at capacity|server_error|timed out")


def is_out_of_credit(message: str) -> bool:
    return bool(_NO_CREDIT.search(message))


def is_limit_of_a_model(message: str) -> bool:
    return bool(_LIMIT_OF_A_MODEL.search(message))


def is_refusal(message: str) -> bool:
    """The API will not take this request, however often it is sent."""
    return bool(_REFUSED.search(message) or names_the_conversation(message)) and not _PASSES.search(message)


def names_the_conversation(message: str) -> bool:
    return bool(_OF_THE_CONVERSATION.search(message))


def names_the_set_up(message: str) -> bool:
    return bool(_OF_THE_SET_UP.search(message)) and not names_the_conversation(message)
