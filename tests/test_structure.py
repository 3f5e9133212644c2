"""Rules for the package as a whole, which the import contracts cannot state."""

import ast
import graphlib
from collections import defaultdict
from pathlib import Path

import grimp
import pytest

import loopdeck


def test_no_modules_import_each_other_in_a_circle():
    """Imports under TYPE_CHECKING and inside functions count too."""
    graph = grimp.build_graph("loopdeck", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "loopdeck.cli.why_down" in imports["loopdeck.cli.client"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_every_class_has_a_name_of_its_own():
    package, places = Path(loopdeck.__file__).parent, defaultdict(list)
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(path.relative_to(package))
    assert places["Deck"] == [Path("deck/deck.py")]
    assert {name: paths for name, paths in places.items() if len(paths) > 1} == {}
