import click
from click.testing import CliRunner

from loopdeck.cli.form import ask_form
from loopdeck.model.errors import Refusal
from loopdeck.model.form import Field, Form, Kind, Pick

FORM = Form(
    "shop loop1",
    (
        Field("gate", "Checks", "Gate", "", kind=Kind.LINES),
        Field("land", "Checks", "Land", "local", kind=Kind.ONE, picks=(Pick("local"), Pick("ask"))),
        Field("allow", "Lanes", "Allow", "a", kind=Kind.MANY, picks=(Pick("a"), Pick("b", "denied"))),
        Field("setup", "Lanes", "Setup", "npm ci"),
        Field("aim", "Lanes", "Aim", "Work"),
    ),
)


def ask(*typed):
    def check(answers):
        if not answers["gate"]:
            raise Refusal("Give the gate.")

    command = click.command()(lambda: ask_form(FORM, {}, check))
    return CliRunner().invoke(command, input="\n".join(typed) + "\n", standalone_mode=False)


def test_every_kind_of_field_can_be_changed_and_a_refusal_keeps_the_answers():
    result = ask(*("2", "9", "2"), "", *("1", "x", "y", ""), *("3", "1", "2", "c", ""), *("4", "-"), *("5", ""), "")
    assert result.return_value == {"gate": "x\ny", "land": "ask", "allow": "b\nc", "setup": "", "aim": "Work"}
    assert "Give the gate." in result.output and "(not chosen: b; denied)" in result.output


def test_leaving_accepts_nothing():
    assert isinstance(ask("q").exception, click.Abort)
