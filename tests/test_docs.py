import re

import click
import pytest
from pydantic import BaseModel

from loopdeck.cli.main import loopdeck
from loopdeck.store.settings import Settings
from tests.reference import DOCS, pages

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def test_the_tables_of_commands_and_keys_are_those_of_the_code():
    for path, text in pages():
        assert path.read_text() == text, "Run `make docs`."


def setting_names(section):
    for name, field in section.model_fields.items():
        nested = isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel)
        yield from setting_names(field.annotation) if nested else [name]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in setting_names(Settings) if not re.search(rf"(?m)[`.]{name}[`.]|^{name} = ", manual)] == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        assert not anchor or anchor in anchors(target)
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()


def commands_of(group):
    yield group
    for name in group.list_commands(None) if isinstance(group, click.Group) else ():
        yield from commands_of(group.get_command(None, name))


def test_help_explains_every_option_and_gives_an_example():
    for command in commands_of(loopdeck):
        options = [param for param in command.params if isinstance(param, click.Option)]
        assert [option.name for option in options if not option.help] == [], command.name
        assert "Example" in command.help or not command.params, command.name
