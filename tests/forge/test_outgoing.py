from pathlib import Path

import pytest

from loopdeck.forge.outgoing import MAX_CHARS, safe_text
from loopdeck.text_file import unpasted


def safe(text, **more):
    return safe_text(text, root=Path("/srv/ann/shop"), folders=["/srv/ann/"], **more)


@pytest.mark.parametrize(
    ("text", "active"),
    [
        ("Ask @ann or @acme/team", "@a"),
        ("Ask _@ann_", "@a"),
        ("Ask &#64;ann", "&#"),
        ("This closes #12", "closes"),
        ("**Fixed**: acme/shop#3", "Fixed"),
        ("resolves https://github.com/acme/shop/issues/3", "resolves"),
        ("fix GH-3", "fix"),
        ("Reopens !3", "Reopens"),
        ("<!-- loopdeck:0123456789abcdef -->", "<!"),
        ("![x](https://example.invalid/a.png) <img src=x>", "!["),
    ],
)
def test_what_would_act_on_the_forge_reads_the_same_and_does_nothing(text, active):
    assert active not in safe(text)
    assert unpasted(safe(text)) == text
    assert safe(safe(text)) == safe(text)


@pytest.mark.parametrize(
    "text", ["Fix the parser, see #3", "ann@example.com", "a < b && c", "GET /api/home/x", "/usr/bin"]
)
def test_ordinary_text_is_left_alone(text):
    assert safe(text) == text


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('File "/srv/ann/shop/src/a.py", line 3', 'File "src/a.py", line 3'),
        ("in /srv/ann/shop now", "in . now"),
        ("/srv/ann/shop-worktrees/one/a.py:3", "…/a.py:3"),
        ("at file:///Users/bob/code/a.js:1", "at …/a.js:1"),
        ("HOME=/home/bob", "HOME=…/"),
        ("https://ann:hunter2@forge.invalid/x", "https://forge.invalid/x"),
        ("git://0a1b2c3d@forge.invalid/x", "git://forge.invalid/x"),
        ("https://ann:p@ss@forge.invalid/x", "https://forge.invalid/x"),
        ("ssh://git@forge.invalid/x", "ssh://git@forge.invalid/x"),
        ("cc -I/home/alice/inc -isystem/Users/bob/sys", "cc -I…/inc -isystem…/sys"),
        ("cc -I/srv/ann/shop/inc -L/srv/ann/shop", "cc -Iinc -L."),
        ("docs/my-app/home/a.md", "docs/my-app/home/a.md"),
        ("\x1b[31mred\x1b[0m", "red"),
    ],
)
def test_local_paths_and_passwords_in_urls_are_taken_out(text, left):
    assert safe(text) == left


def test_known_secrets_are_hidden_and_long_text_is_cut():
    assert safe("token 0a1b2c3d4e5f", secrets=["0a1b2c3d4e5f", ""]) == "token [hidden: a likely secret]"
    assert len(safe("@a " * 100_000)) < MAX_CHARS + 100


def test_a_secret_that_loopdeck_was_never_told_is_hidden_by_its_shape():
    assert safe("It used " + "github_pat_" + "11AB3x9Qz7Lm2Kp5Rt8Vw1Yc4Nd6Hf") == "It used [hidden: a likely secret]"
