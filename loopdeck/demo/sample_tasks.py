"""The demo's project, its board, and what each stand-in does with its task."""

from __future__ import annotations

from textwrap import dedent, indent

from loopdeck.model.frozen import frozen


@frozen
class DemoTask:
    title: str
    description: str
    module: str
    """The task adds `pantry/<module>.py` and `tests/test_<module>.py`."""
    code: str
    expected: dict[str, str]
    """Expressions, and the values that the new test expects them to have."""
    needs: tuple[int, ...] = ()
    opening: str = ""
    """Directives that the stand-in plays before it writes the code."""
    too_early: str = ""
    """Wrong code that the stand-in first claims to be done with."""
    criteria: tuple[str, ...] = ()
    """A task with criteria has no check command, so a reviewer judges it."""


def a_test(module: str, expected: dict[str, str]) -> str:
    checks = "\n".join(f"self.assertEqual({module}.{call}, {value})" for call, value in expected.items())
    head = f"import unittest\n\nfrom pantry import {module}\n\n\nclass Test(unittest.TestCase):\n"
    return f"{head}    def test_{module}(self):\n{indent(checks, ' ' * 8)}\n"


FILES = {
    "README.md": "# pantry\n\nRecipes and shopping lists. A sample project that loopdeck's demo made.\n",
    ".gitignore": "__pycache__/\n",
    "pantry/__init__.py": "",
    "pantry/names.py": 'def tidy(name):\n    return " ".join(name.lower().split())\n',
    "tests/__init__.py": "",
    "tests/test_names.py": a_test("names", {'tidy(" Olive  Oil")': '"olive oil"'}),
}

DEMO_TASKS = (
    DemoTask(
        "Parse fractions",
        'Quantities such as "1/2" and "1 1/2" should be read exactly.',
        "amounts",
        "from fractions import Fraction\n\n\ndef parse(text):\n    return sum(map(Fraction, text.split()))\n",
        {'parse("1/2")': "0.5", 'parse("1 1/2")': "1.5"},
        too_early="from fractions import Fraction\n\n\ndef parse(text):\n    return Fraction(text.split()[0])\n",
    ),
    DemoTask(
        "Skip blank lines",
        "Blank lines and comments in a recipe are not ingredients.",
        "lines",
        dedent("""\
            def useful(text):
                stripped = (line.strip() for line in text.splitlines())
                return [line for line in stripped if line and not line.startswith("#")]
            """),
        {'useful("egg" + chr(10) * 2 + "# note")': '["egg"]'},
    ),
    DemoTask(
        "Convert units",
        "Cups and spoons should convert to millilitres.",
        "units",
        'ML = {"cup": 240, "tbsp": 15, "tsp": 5}\n\n\ndef to_ml(amount, unit):\n    return amount * ML[unit]\n',
        {'to_ml(2, "cup")': "480", 'to_ml(3, "tsp")': "15"},
        opening="[[say I will see whether a table of units exists.]] [[permit git grep -n tbsp -- pantry]]",
    ),
    DemoTask(
        "Merge duplicates",
        "An ingredient that is listed twice should be bought once.",
        "merge",
        dedent("""\
            from collections import Counter

            from pantry.names import tidy


            def merged(items):
                totals = Counter()
                for name, amount in items:
                    totals[tidy(name)] += amount
                return dict(totals)
            """),
        {'merged([("Egg", 2), ("egg", 1)])': '{"egg": 3}'},
    ),
    DemoTask(
        "Scale a recipe",
        "A recipe for four should scale to any number of servings.",
        "scale",
        dedent("""\
            from pantry.amounts import parse


            def scaled(amount, servings, usual=4):
                return parse(amount) * servings / usual
            """),
        {'scaled("1 1/2", 8)': "3"},
        needs=(1,),
        opening="[[ask How many servings does a recipe have when it does not say?|Four (recommended)|Ask each time]]",
    ),
    DemoTask(
        "Read a recipe",
        "A recipe's text should become a list of names and amounts.",
        "recipes",
        dedent("""\
            from pantry.amounts import parse
            from pantry.lines import useful


            def read(text):
                pairs = (line.split(":") for line in useful(text))
                return [(name, parse(amount)) for name, amount in pairs]
            """),
        {'read("egg: 1/2")': '[("egg", 0.5)]'},
        needs=(1, 2),
    ),
    DemoTask(
        "Make a shopping list",
        "Several recipes should give one sorted list.",
        "shopping",
        dedent("""\
            from pantry.merge import merged
            from pantry.recipes import read


            def shopping_list(*recipes):
                return sorted(merged(item for text in recipes for item in read(text)).items())
            """),
        {'shopping_list("milk: 1", "Egg: 2", "egg: 1")': '[("egg", 3), ("milk", 1)]'},
        needs=(4, 6),
    ),
    DemoTask(
        "Print plurals",
        'A list should say "1 egg" and "3 eggs".',
        "words",
        'def counted(amount, name):\n    return f"{amount} {name}" + "s" * (amount > 1)\n',
        {'counted(1, "egg")': '"1 egg"', 'counted(3, "egg")': '"3 eggs"'},
        criteria=("One of a thing is singular, and more are plural",),
    ),
)
