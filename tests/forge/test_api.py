import json

import pytest

from loopdeck.forge.api import ForgeApi
from loopdeck.forge.errors import ForgeDown, ForgeRateLimited, ForgeRefused
from loopdeck.forge.transport import ForgeReply


class Scripted:
    def __init__(self, *replies):
        self.replies, self.sent, self.now = list(replies), [], 1000
        self.api = ForgeApi(self, "forge", {"per_page": 2}, lambda: self.now)

    def send(self, method, path, headers, body):
        self.sent.append((path, headers))
        status, value, headers = self.replies.pop(0)
        return ForgeReply(status, headers, value if isinstance(value, bytes) else json.dumps(value).encode())


@pytest.mark.parametrize(
    ("status", "message", "headers", "until"),
    [
        (429, "", {"retry-after": "30", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "5000"}, 1030),
        (403, "", {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "5000"}, 5000),
        (403, "You have exceeded a secondary rate limit", {"x-ratelimit-remaining": "12"}, 1060),
    ],
)
def test_a_rate_limit_is_waited_out(status, message, headers, until):
    forge = Scripted((status, {"message": message}, headers), (200, "fine", {}))
    for forge.now in (1000, until - 1):
        with pytest.raises(ForgeRateLimited) as error:
            forge.api.get("/a")
        assert error.value.retry_at == until
    forge.now = until
    assert forge.api.get("/a") == "fine"


def test_a_plain_403_is_a_refusal():
    with pytest.raises(ForgeRefused, match=r"Not yours: no scope \(403\)"):
        Scripted((403, {"message": "Not yours", "errors": [{"message": "no scope"}]}, {})).api.get("/a")


def test_the_wait_doubles_up_to_a_minute_and_starts_again_after_a_success():
    forge, waits = Scripted(*[(503, b"", {})] * 7, (200, 1, {}), (503, b"", {})), []
    while forge.replies:
        try:
            forge.api.get("/a")
        except ForgeDown as error:
            waits.append(error.retry_at - forge.now)
            forge.now = error.retry_at
    assert waits == [2, 4, 8, 16, 32, 60, 60, 2]


def test_a_login_page_in_place_of_the_api_is_a_passing_fault():
    with pytest.raises(ForgeDown, match="did not answer in JSON"):
        Scripted((200, b"<html>Hotel wifi", {})).api.get("/a")


def test_a_full_last_page_is_not_asked_for_conditionally():
    more = {"etag": "1", "link": '<https://elsewhere.invalid/x?page=2>; rel="next"'}
    forge = Scripted((200, [1, 2], {"etag": "1"}), (200, [1, 2], more), (200, [3], {}))
    assert [list(forge.api.pages("/a")) for _ in range(2)] == [[1, 2], [1, 2, 3]]
    assert forge.sent[1:] == [("/a?per_page=2", {}), ("/a?per_page=2&page=2", {})]
