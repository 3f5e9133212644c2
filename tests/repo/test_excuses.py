"""The names of tests as reporters write them and as people type them, and tests that no longer run."""

import pytest

from loopdeck.repo import junit
from loopdeck.repo.git import Git
from loopdeck.repo.junit import ReportedTest
from loopdeck.repo.vanished import never_loaded, vanished
from tests.runner.loops import add_task, landed, running, write_charter
from tests.support import commit

PYTEST = ("pytest", "tests.test_tax.TestTax", "test_rounds[1-2]")
JEST, LONE = ("tax", "tax rounds up", "tax rounds up"), ("undefined", " rounds up", " rounds  up")
GO, NODE = ("example.com/shop/tax", "example.com/shop/tax", "TestRound/half_up"), ("tax", "test", "rounds up")
SUREFIRE = ("com.shop.TaxTest", "com.shop.TaxTest", "rounds")
TYPED = {
    PYTEST: ["tests/test_tax.py::TestTax::test_rounds[1-2]", "TestTax.test_rounds", "test_rounds"],
    JEST: ["tax › rounds up", "tax > rounds up", "rounds up", "tax rounds up::tax rounds up"],
    LONE: ["rounds up", "rounds up:: rounds up"],
    GO: ["TestRound/half up", "tax.TestRound/half_up", "TestRound"],
    NODE: ["tax > rounds up", "test::rounds up"],
    SUREFIRE: ["com.shop.TaxTest#rounds", "TaxTest.rounds()", "rounds(com.shop.TaxTest)"],
}


def report(tmp_path, *cases):
    suite = '<testsuite name="{}"><testcase classname="{}" name="{}">{}</testcase></testsuite>'
    (tmp_path / "r.xml").write_text(f"<testsuites>{''.join(suite.format(*case) for case in cases)}</testsuites>")
    return junit.read([tmp_path / "r.xml"])


@pytest.mark.parametrize(("case", "typed"), [(case, name) for case, names in TYPED.items() for name in names])
def test_a_test_is_found_by_the_name_that_people_know(tmp_path, case, typed):
    tests = report(tmp_path, (*case, "<failure/>"), ("cart", "cart", "adds up", "<failure/>"))
    assert junit.excusing_names([typed, "up", "cart"], tests, ()) == {tests[0]: typed}


def test_what_lands_is_what_was_gated_so_a_name_does_not_excuse_a_namesake_that_was_green(tmp_path):
    base = report(tmp_path, ("a", "test", "works", "<failure/>"), ("b", "test", "works", ""))
    tests = report(tmp_path, ("a", "test", "works", "<failure/>"), ("b", "test", "works", "<error/>"))
    assert list(junit.excusing_names(["test::works"], tests, base)) == [tests[0]]


@pytest.mark.parametrize(
    ("files", "after", "gone"),
    [
        ({"cart.js": "broken"}, [], ("cart adds", "cart empties")),
        ({"cart.test.js": "broken it('adds') it('empties')"}, [], ("cart adds", "cart empties")),
        ({"cart.test.js": "it('adds')"}, ["cart adds"], ()),
        ({"cart.test.js": "broken it('sums') it('empties')"}, [], ("cart empties",)),
        ({"cart.test.js": "describe('bag') it('adds') it('empties')"}, ["bag adds", "bag empties"], ()),
        ({"cart.test.js": "", "bag.test.js": "broken it('adds') it('empties')"}, [], ("cart adds", "cart empties")),
    ],
)
def test_a_test_has_vanished_unless_the_change_deletes_or_renames_it(repo, files, after, gone):
    base = commit(repo, {"cart.test.js": "describe('cart') it('adds') it('empties')"})
    before = [ReportedTest("cart adds"), ReportedTest("cart empties")]
    assert vanished(Git(repo), base, commit(repo, files), before, list(map(ReportedTest, after))) == gone


@pytest.mark.parametrize("sandbox", ["yes", "no"])
async def test_what_lands_is_what_was_gated_so_an_old_failure_does_not_excuse_a_vanished_suite(repo, sandbox):
    gate = """test -e broken || cart='<testcase classname="cart" name="adds"/>'
echo "<testsuite>$cart<testcase classname=' rounds' name=' rounds'><failure/></testcase></testsuite>" >r.xml; false"""
    commit(repo, {"gate.sh": gate, ".gitignore": "r.xml\n"})
    add_task(repo, 1, "[[write f1 1]][[write broken 1]]")
    add_task(repo, 2)
    write_charter(repo, gate="sh gate.sh", junit="r.xml", sandbox=sandbox, already_red="\n  - test: rounds")
    async with running(repo) as watched:
        await watched.until(lambda: landed(repo) and "cart::adds (no longer runs)" in watched.story())
    assert landed(repo) == ["T-2"]


def test_what_lands_is_what_was_gated_so_a_new_suite_that_never_loaded_is_not_excused(repo):
    base = commit(repo, {"a": "a"})
    head = commit(repo, {"bag.test.js": "it('holds')", "box.test.js": "it('shuts')", "e2e/ui.test.js": "it('opens')"})
    output = "\x1b[1m FAIL \x1b[0m ./bag.test.js\nFAIL box.test.js\nignored e2e/ui.test.js"
    assert never_loaded(Git(repo), base, head, [ReportedTest("box shuts")], output) == ("bag.test.js",)


def test_a_name_is_the_same_in_every_checkout(tmp_path):
    report(tmp_path, ("s", "test", f"{tmp_path}/a.test.js", "<failure/>"), ("s", "t", "f[&lt;X at 0x7f3a>]", ""))
    assert [test.id for test in junit.read([tmp_path / "r.xml"], tmp_path)] == ["test::a.test.js", "t::f[<X at 0x>]"]
