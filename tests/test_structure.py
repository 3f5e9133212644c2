"""Rules for the package as a whole, which the import contracts cannot state."""

import graphlib

import grimp
import pytest


def test_no_modules_import_each_other_in_a_circle():
    """Imports under TYPE_CHECKING and inside functions count too."""
    graph = grimp.build_graph("loopdeck", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "loopdeck.cli.why_down" in imports["loopdeck.cli.client"]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
