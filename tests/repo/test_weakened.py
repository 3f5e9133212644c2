import pytest

from loopdeck.repo.git import Git
from loopdeck.repo.weakened import weakenings
from tests.support import commit, git

TESTS = "def test_a():\n    assert a() == 1\n\n\ndef test_b():\n    assert b() == 2\n"
BASE = {
    "tests/test_é.py": TESTS,
    "web/a.test.js": "it('adds', () => {\n  expect(add(1, 1)).toBe(2)\n})\n",
    "package.json": '{"scripts": {"test": "jest"}, "dependencies": {}}',
    "pyproject.toml": '[project]\ndependencies = []\n[tool.pytest]\naddopts = ""\n',
    "ci/check.sh": "pytest\n",
    "app.py": "assert True\n",
}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({"tests/test_é.py": None}, "deletes tests/test_é.py"),
        ({"tests/test_é.py": None, "notes.txt": TESTS}, "deletes tests/test_é.py"),
        ({"tests/test_é.py": "@pytest.mark.skip\n" + TESTS}, "skips tests in tests/test_é.py"),
        ({"tests/test_é.py": TESTS.replace("    assert a", "    return\n    assert a")}, "skips tests in"),
        ({"tests/test_é.py": TESTS.replace("test_b", "helper_b")}, "removes a test"),
        ({"tests/test_é.py": TESTS.replace("assert b", "pass\n    # assert b")}, "removes or changes an assertion"),
        ({"tests/test_é.py": TESTS.replace("== 2", ""), ".gitattributes": "* -diff\n"}, "changes an assertion"),
        ({"web/a.test.js": BASE["web/a.test.js"].replace("it(", "it.skip(")}, "skips tests in web/a.test.js"),
        ({"package.json": '{"scripts": {"test": "true"}}'}, "set-up in package.json"),
        ({"pyproject.toml": BASE["pyproject.toml"].replace('""', '"-k a"')}, "set-up in pyproject.toml"),
        ({"ci/check.sh": "true\n"}, "set-up in ci/check.sh"),
        ({"tests/conftest.py": "collect_ignore = ['x']\n"}, "set-up in tests/conftest.py"),
        ({"tests/test_é.py": TESTS + "\n\ndef test_c():\n    assert c()\n", "app.py": ""}, None),
        ({"tests/test_é.py": None, "tests/test_moved.py": TESTS}, None),
        ({"package.json": BASE["package.json"].replace("{}", '{"left-pad": "1"}')}, None),
        ({"pyproject.toml": BASE["pyproject.toml"].replace("[]", '["rich"]')}, None),
    ],
)
@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
def test_weakened_tests_are_noticed_and_honest_changes_are_not(tmp_path, hashes, files, reason):
    repo = tmp_path
    git(repo, "init", "-q", f"--object-format={hashes}")
    base = commit(repo, BASE)
    for name, text in files.items():
        (repo / name).unlink() if text is None else (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Change")
    found = weakenings(Git(repo), base, git(repo, "rev-parse", "HEAD"), ["sh ci/check.sh app.py"])
    assert [reason in sentence for sentence in found] == [True] if reason else found == []
