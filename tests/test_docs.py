import json
import re
import shlex
import tomllib

import click
import pytest
from pydantic import BaseModel

from loopdeck.cli.main import loopdeck
from loopdeck.store.settings import Settings
from tests.manual import FENCE, README, blocks, lines_of, reading
from tests.reference import DOCS, pages
from tests.support import git

PAGES = [README, *sorted(DOCS.glob("*.md"))]
FOLLOWED = {
    "sh": {README, DOCS / "day.md", DOCS / "night.md", DOCS / "machines.md", DOCS / "adding-a-cli.md"},
    "sh forge": {DOCS / "pull-requests.md"},
    "sh phone": {DOCS / "machines.md"},
}
"""The pages whose blocks of each kind are run, here or in tests/real/test_manual.py."""
MYCLI = r"""printf '\033[?2004h> '; exec cat"""


@pytest.fixture
def reader(repo, home):
    with reading(repo, home) as reader:
        reader.use_the_standin()
        yield reader


def subjects(repo):
    return git(repo, "log", "--format=%s", "main").splitlines()


def test_the_readme_leads_to_a_landed_task(reader, repo):
    reader.follow(README)
    assert subjects(repo)[0] == "Round totals to cents"
    assert "loop1 · 1 of 1 landed · main passed its tests" in reader.printed
    assert "its check failed before, passes now" in reader.printed


def test_the_guide_to_a_night_lands_two_tasks_and_undoes_one(reader, repo):
    reader.follow(DOCS / "night.md")
    assert subjects(repo)[:3] == ['Revert "Print a receipt"', "Print a receipt", "Round totals to cents"]
    for shown in ("loop1: 1 ready, 1 on hold", "Nothing found that would stop the night.", "loop1 · 2 of 2 landed"):
        assert shown in reader.printed


def test_the_guide_to_a_day_merges_compares_and_meets_a_goal(reader, repo):
    names = (("claude,codex", "standin,standin"), ("tax-codex", "tax-standin-2"), ("tax-claude", "tax-standin"))
    reader.follow(DOCS / "day.md", instead=names)
    reader.follow(DOCS / "machines.md")
    assert subjects(repo)[0] == "Fix the login redirect"
    assert reader.printed.count("tests passed") == 2
    assert {"tax-standin", "tax-standin-2"} < {agent["name"] for agent in reader.status()["agents"]}
    assert [goal["state"] for goal in reader.status()["goals"]] == ["ready"]


def test_the_guide_to_adding_a_cli_gives_two_more_providers(reader):
    reader.install("mycli", MYCLI)
    reader.follow(DOCS / "adding-a-cli.md")
    assert re.search(r"(?m)^work ", reader.printed)
    assert [agent["provider"] for agent in reader.status()["agents"]] == ["mycli"]


def parse(line, *, whole):
    """Running text may name a command without its arguments."""
    name, *arguments = shlex.split(line.partition(" > ")[0], comments=True)[1:] or ["--help"]
    if name.startswith("-") or name == "COMMAND":
        return
    command = loopdeck.get_command(None, name)
    assert command, line
    try:
        command.make_context(name, [each for each in arguments if each != "--help"])
    except (click.MissingParameter, click.exceptions.NoArgsIsHelpError):
        assert not whole, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(DOCS.parent)))
def test_every_example_is_run_or_at_least_parsed(page):
    saved = ""
    for language, text in blocks(page):
        if language.startswith("sh"):
            assert language == "sh parsed" or page in FOLLOWED[language]
            for line in lines_of(text):
                if line.startswith("loopdeck "):
                    parse(line, whole=True)
        elif language.startswith("toml"):
            saved = saved + text if language == "toml saved" else text
            Settings.model_validate(tomllib.loads(saved))
        elif language == "json":
            json.loads(text)
    for line in re.findall(r"`(loopdeck [^`]+)`", FENCE.sub("", page.read_text())):
        parse(line, whole=False)


def test_the_lists_of_commands_keys_and_settings_are_those_of_the_code():
    for path, text in pages():
        assert path.read_text() == text, "Run `make docs`."


def setting_names(section):
    for name, field in section.model_fields.items():
        nested = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from setting_names(field.annotation) if nested else [name]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in setting_names(Settings) if not re.search(rf"[`.\[]{name}[`.]", manual)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", FENCE.sub("", page.read_text()))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", [*PAGES, DOCS.parent / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), anchor
    assert page.parent != DOCS or page.name == "README.md" or f"({page.name})" in (DOCS / "README.md").read_text()


def commands_of(group):
    yield group
    for name in group.list_commands(None) if isinstance(group, click.Group) else ():
        yield from commands_of(group.get_command(None, name))


def test_help_explains_every_option_and_gives_an_example():
    for command in commands_of(loopdeck):
        options = [param for param in command.params if isinstance(param, click.Option)]
        assert [option.name for option in options if not option.help] == [], command.name
        assert "Example" in command.help or not command.params, command.name
