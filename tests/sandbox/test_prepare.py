"""`prepare` tries each step in the sandbox, and opens it no further than the step needs."""

import os
import socket
from types import SimpleNamespace

import psutil
import pytest

from loopdeck.workflows.prepare.registries import registries
from tests.runner.loops import add_task, landed, run_through
from tests.sandbox.helpers import ELSEWHERE, fetch, needs_bubblewrap, python, web_server
from tests.support import commit
from tests.workflows.prepare.test_prepare import prepare

pytestmark = pytest.mark.slow


def opened(repo, **answers):
    add_task(repo, 1)
    charter, warnings = prepare(repo, **answers)
    assert charter.sandbox and not charter.red_tests
    return [str(opening) for opening in charter.openings], warnings


def keep_secrets(home):
    for name in (".ssh/id_ed25519", ".aws/credentials", ".pypirc", ".netrc"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("s3cret")


@needs_bubblewrap
async def test_a_private_registry_and_a_database_are_found_and_the_loop_then_lands(repo, home):
    keep_secrets(home)
    with web_server(ELSEWHERE) as registry, web_server() as database, web_server():
        setup = f"grep -q s3cret ~/.netrc && {fetch(registry.url)}"
        openings, warnings = opened(repo, setup=setup, gate=f"{fetch(database.url)} && ! grep s3cret ~/.netrc")
        assert "is red" in warnings and openings == [f"host {registry.place}", "credential ~/.netrc for setup"]
        openings, warnings = opened(repo, setup=setup, gate=fetch(database.url))
        assert openings == [
            f"host {registry.place}",
            "credential ~/.netrc for setup",
            f"service {database.server_port}",
        ]
        assert warnings.count("passes only outside the sandbox") == 2
        await run_through(repo, overnight=True)
    assert landed(repo) == ["T-1"]


@needs_bubblewrap
def test_an_opening_is_found_on_a_machine_that_listens_on_a_low_port_as_sshd_does(repo, monkeypatch):
    with web_server() as database:
        ports = (987, database.server_port)
        listeners = [SimpleNamespace(status=psutil.CONN_LISTEN, laddr=SimpleNamespace(port=port)) for port in ports]
        monkeypatch.setattr(psutil, "net_connections", lambda kind: listeners)
        assert opened(repo, gate=fetch(database.url))[0] == [f"service {database.server_port}"]


@needs_bubblewrap
def test_folders_that_a_gate_writes_are_opened_one_by_one_and_never_the_whole_of_home(repo, home):
    openings, _ = opened(repo, gate="mkdir -p ~/.tool && date >~/.tool/state && date >~/.history")
    assert openings == [f"writable {home}/.tool for gate", f"writable {home}/.history for gate"]


@needs_bubblewrap
def test_a_daemons_socket_is_opened_for_the_gate_alone(repo, tmp_path_factory, monkeypatch):
    place = tmp_path_factory.mktemp("run") / "docker.sock"
    if not place.is_relative_to("/tmp"):
        pytest.skip("only a socket in /tmp or /run is hidden")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{place}")
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(place))
        daemon.listen(50)
        code = "import os, socket; socket.socket(socket.AF_UNIX).connect(os.environ['DOCKER_HOST'][7:])"
        openings, warnings = opened(repo, gate=python(code))
    assert openings == [f"writable {place} for gate"] and "can leave the sandbox" in warnings


@needs_bubblewrap
def test_a_hook_gets_its_token_and_a_gate_that_ignores_the_proxy_the_network(repo, home, monkeypatch):
    keep_secrets(home)
    monkeypatch.setenv("GH_TOKEN", "s3cret")
    (repo / ".git/hooks/pre-commit").write_text('#!/bin/sh\ntest -n "$GH_TOKEN"\n')
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    with web_server(ELSEWHERE) as server:
        openings, _ = opened(repo, gate=python(f"import socket; socket.create_connection({server.server_address})"))
    assert openings == ["network for gate", "credential GH_TOKEN for hooks"]


@needs_bubblewrap
def test_what_no_opening_helps_runs_outside_and_only_with_the_owners_word(repo):
    gate = f"test -e /proc/{os.getpid()}/cmdline"
    openings, warnings = opened(repo, gate=gate)
    assert openings == ["outside for gate"] and "with your rights" in warnings
    openings, warnings = opened(repo, gate=gate, **{"open-more": "no"})
    assert openings == [] and "until the charter's `sandbox` has: `outside for gate`" in warnings


@needs_bubblewrap
def test_a_test_that_only_the_sandbox_fails_is_not_excused(repo):
    case = """echo '<testcase classname="t" name="{}"><failure/></testcase>'"""
    with web_server() as database:
        script = f"(echo '<a>'; {case.format('old')}; {fetch(database.url)} >&2 || {case.format('db')}; echo '</a>')"
        commit(repo, {"gate.sh": f"{script} >report.xml; exit 1\n"})
        add_task(repo, 1)
        charter, _ = prepare(repo, gate="sh gate.sh", junit="report.xml")
    assert (charter.red_tests, [*map(str, charter.openings)]) == (("t::old",), [f"service {database.server_port}"])


def test_the_package_manager_is_asked_for_its_registry(repo, home, tmp_path):
    (tmp_path / "go").write_text("#!/bin/sh\necho https://modules.example.com,direct\n")
    (tmp_path / "go").chmod(0o755)
    assert registries(repo, ["api/go.mod"], {"HOME": str(home), "PATH": str(tmp_path)}) == ["modules.example.com"]


def test_the_projects_own_registries_are_recommended(repo, home):
    files = {
        "web/package.json": '{"repository": {"url": "https://forge.example.com/shop"}}',
        "web/.npmrc": "@shop:registry=https://npm.example.com/x\n# registry=https://old.example.com\n",
        "requirements.txt": "--extra-index-url https://me:pw@wheels.example.com:8443/simple\n",
        "web/package-lock.json": '{"resolved": "https://cdn.example.com/a/-/a-1.tgz", "url": "https://fund.example.com"}',
        "pyproject.toml": '[project.urls]\nSource = "https://forge.example.com"\nurl = "https://shop.example.com"\n',
        "Gemfile": "source 'https://gems.example.com'\n",
    }
    commit(repo, files)
    found = registries(repo, files, {"HOME": str(home), "UV_DEFAULT_INDEX": "https://mirror.example.com/simple"})
    own = {host for host in found if "example.com" in host}
    names = ("npm", "mirror", "cdn", "gems")
    assert own == {"wheels.example.com:8443", *(f"{name}.example.com" for name in names)}
    assert registries(repo, ["README.md"], os.environ) == []
