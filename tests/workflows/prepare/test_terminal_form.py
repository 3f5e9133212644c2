import click
from click.testing import CliRunner

from loopdeck.cli.form import ask_form
from loopdeck.model.errors import Refusal
from loopdeck.model.form import FieldKind, Form, FormField, Pick

FORM = Form(
    "shop loop1",
    (
        FormField("gate", "Checks", "Gate", "", kind=FieldKind.LINES),
        FormField("land", "Checks", "Land", "local", kind=FieldKind.ONE, picks=(Pick("local"), Pick("ask"))),
        FormField("allow", "Lanes", "Allow", "a", kind=FieldKind.MANY, picks=(Pick("a"), Pick("b", "denied"))),
        FormField("setup", "Lanes", "Setup", "npm ci"),
        FormField("aim", "Lanes", "Aim", "Work"),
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
