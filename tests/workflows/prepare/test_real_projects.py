"""What `prepare` makes of monorepos, of CI's files, and of tasks that are not ready."""

import json
import threading
from pathlib import Path

import pytest

from loopdeck.board.backlog import read_board
from loopdeck.board.selection import queue
from loopdeck.formats.charter import read_charter
from loopdeck.repo.suggest import suggest
from loopdeck.workflows.prepare import finish
from loopdeck.workflows.prepare.not_ready import is_waiting_label
from tests.board.boards import add, write
from tests.workflows.prepare.test_prepare import survey


def node(test="node test.js", **more):
    return json.dumps({"scripts": {"test": test} if test else {}, **more})


def github(*steps, job="", on="[push]"):
    listed = "".join(f"      - {step}\n" for step in steps)
    return {".github/workflows/ci.yml": f"on: {on}\njobs:\n  all:\n    {job}\n    steps:\n{listed}"}


@pytest.fixture
def suggested(tmp_path):
    for program in ("npm", "make", "go", "sh", "cargo"):
        write(tmp_path / "bin" / program, "").chmod(0o755)

    def of(files):
        for name, text in files.items():
            write(tmp_path / name, text)
        return suggest(tmp_path, files, str(tmp_path / "bin"))

    return of


TWO = {"web/package.json": node(), "apps/my api/package.json": node(), "web/test/fixtures/x/package.json": node()}
API, WEB = "(cd 'apps/my api' && npm test)", "(cd web && npm test)"


@pytest.mark.parametrize(
    ("files", "gate"),
    [
        (TWO, [API, WEB]),
        ({**TWO, "package.json": node()}, ["npm test", API, WEB]),
        ({**TWO, "package.json": node("turbo run test")}, ["npm test"]),
        ({**TWO, "Makefile": "test: front\nfront:\n\tcd web; npm test\nclean:\n\trm apps/*/x\n"}, ["make test", API]),
        ({"pnpm-workspace.yaml": "", "pnpm-lock.yaml": "", "p/a/package.json": node()}, ["(cd p/a && pnpm test)"]),
        ({"go.mod": "", "sdk/go.mod": "", "vendor/x/go.mod": ""}, ["go test ./...", "(cd sdk && go test ./...)"]),
        (
            dict.fromkeys(("a/tests/test_a.py", "b/test_b.py", "c/d/test_d.py", "c/d/__init__.py"), "import unittest"),
            [f"(cd {each} && python3 -m unittest{' discover -s tests' * (each == 'a')})" for each in "abc"],
        ),
        ({"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": ""}, ["cargo test --workspace"]),
        ({"pom.xml": "<modules>", "a/pom.xml": "", "c/Makefile": "test:"}, ["mvn -B test", "(cd c && make test)"]),
        (
            {"tests/test_a.py": "", "libs/b/pyproject.toml": "", "libs/b/tests/test_a.py": ""},
            ["python3 -m pytest --ignore=libs/b", "(cd libs/b && python3 -m pytest)"],
        ),
    ],
)
def test_what_lands_is_what_was_gated_in_every_package(suggested, files, gate):
    assert list(suggested(files).gate) == gate


@pytest.mark.parametrize(
    "ci",
    [
        github("run: npm ci", "run: npm run test:unit\n        working-directory: web", "run: npm publish"),
        github("run: npm run test:unit", job="defaults: {run: {working-directory: ./web}}"),
        github("run: |\n          cd web # there\n          npm run \\\n            test:unit"),
        {".gitlab-ci.yml": "unit:\n  before_script: [cd web]\n  script:\n    - npm ci && npm run test:unit\n"},
        {".circleci/config.yml": "jobs: {a: {working_directory: ~/p/web, steps: [run: {command: npm run test:unit}]}}"},
        {"azure-pipelines.yml": "steps:\n- script: npm run test:unit\n  workingDirectory: web\n"},
        {".woodpecker/ci.yaml": "steps:\n- commands:\n  - (cd web && npm run test:unit)\n"},
        {"Jenkinsfile": "stage('Test') { steps { sh 'cd web && npm run test:unit' } }"},
    ],
)
def test_the_gate_is_what_ci_runs_and_the_packages_that_it_leaves_out(suggested, ci):
    assert suggested(TWO | ci).gate == ("(cd web && npm run test:unit)", API)


@pytest.mark.parametrize(
    "ci",
    [
        github("run: make test", on="{schedule: [], push: {tags: [v]}}"),
        github("run: make test", job="services: {db: {image: postgres}}"),
        github("run: make test", job="runs-on: windows-latest"),
        github("run: make test deploy", "run: make test V=${{ matrix.v }}", "run: bazel test //...", "run: test -f a"),
        {".gitlab-ci.yml": "a: [unclosed"},
        {".gitlab-ci.yml": "a: &a [*a, *a]"},
    ],
)
def test_what_cannot_run_here_or_does_more_than_check_is_not_taken_from_ci(suggested, ci):
    assert suggested({"go.mod": ""} | ci).gate == ("go test ./...",)


@pytest.mark.parametrize(("step", "script"), [("Run the tests", "all.sh"), ("Go", "ci/run.sh"), ("Go", "do_checks.sh")])
def test_a_script_that_ci_tests_with_is_the_gate(suggested, step, script):
    ci = github("run: sh notify.sh", f"name: {step}\n        run: sh {script}")
    assert suggested({"go.mod": "", "notify.sh": "", script: ""} | ci).gate == (f"sh {script}",)


def test_a_label_that_says_wait_is_known_however_it_is_spelt():
    assert all(map(is_waiting_label, ("🚧 blocked", "blocked: upstream", "S-blocked", "needs_ux", "won't fix")))
    assert not any(map(is_waiting_label, ("unblocked", "blocker", "design", "needs-tests", "triaged")))


def test_cis_linter_joins_the_tests_and_does_not_replace_them(suggested):
    assert suggested({"go.mod": ""} | github("run: go vet ./...")).gate == ("go vet ./...", "go test ./...")


def test_cis_python_tools_are_installed_in_the_checkout(suggested):
    steps = "run: pip install -U pip", "run: pip install -e '.[dev]'", "run: pytest -q\n        env: {TZ: UTC}"
    found = suggested({"tests/test_a.py": ""} | github(*steps))
    assert found.gate == ("TZ=UTC .venv/bin/pytest -q",)
    assert found.setup == ("python3 -m venv .venv && .venv/bin/pip install -q -e '.[dev]'",)


def test_tasks_that_are_not_ready_are_left_out_and_listed_unless_asked_for(repo):
    for number, label in enumerate(("needs-triage", "Needs Design", "'status: blocked'", "unblocked"), 1):
        add(repo, number, body="Do it.", labels=f"[{label}]")
    add(repo, 5)

    def prepared(**answers):
        done = finish(survey(repo), {"gate": "true", **answers}, say=lambda step: None, stop=threading.Event())
        admitted = queue(read_board(repo), read_charter(Path(done.charter)))
        return sorted(item.task.id for item in admitted), "\n".join(done.summary)

    admitted, said = prepared(exclude="PAN-9")
    assert admitted == ["PAN-4"]
    assert "PAN-2 (labelled needs design), PAN-3 (labelled status: blocked), PAN-5 (only a title)" in said
    assert prepared(priorities="id:PAN-5 > id:PAN-3 > label:needs-triage")[0] == ["PAN-1", "PAN-3", "PAN-5"]
