"""What a gate's or a hook's sandbox holds."""

import os
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from loopdeck.model.errors import Refusal
from loopdeck.repo.checkouts import Setup
from loopdeck.repo.compose import Composer
from loopdeck.repo.snapshot import working_tree
from loopdeck.sandbox import refusals
from tests.harness import paths_at
from tests.sandbox.helpers import ELSEWHERE, fetch, gate, needs_bubblewrap, pool, python, running, web_server
from tests.support import commit, git, make_repo

pytestmark = needs_bubblewrap


def everything_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "worktrees" not in path.parts}


def told(repo):
    return "\n".join(refusals.described(refusals.recorded(paths_at(repo).state / "refused.jsonl")))


def hook(repo, name, script):
    (repo / ".git/hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    (repo / ".git/hooks" / name).chmod(0o755)


def test_a_gate_writes_its_checkout_and_tmp_and_nothing_else(repo, home):
    (home / "diary").write_text("mine")
    assert gate(repo, 'echo x >made && echo x >/tmp/made && echo x >"$TMPDIR/made"').ok
    for place in (repo / "README.md", repo / "new", home / "diary", home / "new"):
        checked = gate(repo, f"echo x >{place}")
        assert not checked.ok and "Read-only file system" in checked.tail
    assert (home / "diary").read_text() == "mine" and git(repo, "status", "--porcelain") == ""
    assert f'`[sandbox] writable = ["{home / "diary"}"]`' in told(repo)
    assert f"writing to {home}. To allow it, make the file" in told(repo) and f'["{home}"]' not in told(repo)
    assert gate(repo, "echo opened >~/diary", "writable ~/diary").ok and (home / "diary").read_text() == "opened\n"


def test_git_works_inside_and_the_shared_folder_is_untouched(repo):
    git(repo, "tag", "v1")
    git(repo, "remote", "add", "origin", "https://me:s3cret@example.com/shop.git")
    assert gate(repo, "true").ok
    before = everything_in(repo / ".git")
    steps = (
        'test "$(git describe --tags)" = v1 && ! git remote -v | grep s3cret',
        "echo x >new && git add -A && git commit -qm New && git branch mine && git branch -f other main",
        "git update-ref refs/heads/main HEAD && git tag -d v1 && git config user.name Other",
        'echo y >new && git stash -q && echo exit 1 >"$(git rev-parse --git-path hooks)/pre-commit"',
        "git gc -q --prune=now && ! echo gitdir: /tmp >.git",
    )
    checked = gate(repo, " && ".join(steps))
    assert checked.exit == 0, checked.tail
    assert everything_in(repo / ".git") == before


def test_git_works_in_a_submodule(repo, tmp_path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(make_repo(tmp_path / "lib")), "lib")
    git(repo, "commit", "-qm", "Add lib")
    checked = gate(repo, "git status --short && git submodule status && git -C lib log --format=%s")
    assert checked.ok and checked.tail.endswith("Start"), checked.tail


def test_credentials_and_the_decks_sockets_are_hidden(repo, home, monkeypatch):
    secrets = (".ssh/id_ed25519", ".aws/credentials", ".config/gh/hosts.yml", ".pypirc", ".codex/auth.json", "real")
    for name in secrets:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("s3cret")
    (home / ".netrc").symlink_to(home / "real")
    (home / ".npmrc").write_text("registry=https://npm.example.com/\n//npm.example.com/:_authToken=s3cret\n")
    for name in ("GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "TWINE_PASSWORD", "CARGO_REGISTRY_TOKEN", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "s3cret")
    monkeypatch.setenv("DATABASE_URL", "postgres:///shop")
    look = "env; cd; cat .netrc .npmrc " + " ".join(secrets)
    gate(repo, look)
    seen = next(repo.parent.glob("gate-*.log")).read_text()
    assert "s3cret" not in seen and "registry=https://npm.example.com/" in seen and "postgres:///shop" in seen
    assert (
        gate(repo, "cat ~/.pypirc; echo $GH_TOKEN", "credential ~/.pypirc", "credential GH_TOKEN").tail == "s3cret" * 2
    )
    assert gate(repo, "cat ~/.pypirc", "credential ~/.pypirc for setup").tail == ""
    with socket.socket(socket.AF_UNIX) as deck:
        deck.bind(str(place := paths_at(repo).control_socket))
        deck.listen()
        connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect({str(place)!r})")
        assert subprocess.run(connect, shell=True, check=False).returncode == 0
        assert "No such file" in gate(repo, connect).tail


def test_only_listed_hosts_and_services_are_reached(repo):
    with web_server(ELSEWHERE) as far, web_server() as near:
        assert "403" in gate(repo, fetch(far.url)).tail
        direct = python(f"import socket; socket.create_connection({far.server_address})")
        assert "refused" in gate(repo, direct, f"host {ELSEWHERE}").tail
        assert not gate(repo, f"{fetch(near.url)} || ! echo Cannot connect to {near.place}").ok
        assert not far.asked and not near.asked
        assert f'hosts = ["{far.place}"]' in told(repo) and f"services = [{near.server_port}]" in told(repo)
        assert gate(repo, fetch(f"{far.url}a?b=c"), f"host {ELSEWHERE}").tail == "hello"
        assert far.asked[0][0] == "/a?b=c"
        assert "403" in gate(repo, fetch(far.url), f"host {ELSEWHERE}:1").tail
        assert gate(repo, fetch(near.url), f"service {near.server_port}").tail == "hello"
        assert gate(repo, direct, "network for gate").ok


def test_a_tunnel_and_a_kept_connection_reach_only_listed_hosts(repo):
    code = """
import http.client, os, sys
proxy = os.environ["https_proxy"].removeprefix("http://")
for place in sys.argv[1:]:
    tunnel = http.client.HTTPConnection(proxy)
    tunnel.set_tunnel(place)
    try:
        tunnel.request("GET", "/")
        print(tunnel.getresponse().read().decode())
    except OSError as error:
        print(error)
kept = http.client.HTTPConnection(proxy)
for place in sys.argv[1:]:
    kept.request("GET", f"http://{place}/")
    print((reply := kept.getresponse()).status, reply.read().decode()[:5])
"""
    with web_server(ELSEWHERE) as listed, web_server("127.0.0.3") as other:
        lines = gate(repo, f"{python(code)} {listed.place} {other.place}", f"host {ELSEWHERE}").tail.split("\n")
    assert lines == ["hello", "Tunnel connection failed: 403 Forbidden", "200 hello", "403 loopd"] and not other.asked


def test_requests_go_on_through_the_owners_own_proxy(repo, monkeypatch):
    with web_server(words="by proxy") as proxy:
        monkeypatch.setenv("http_proxy", f"http://me:pw@{proxy.place}")
        assert gate(repo, fetch(f"http://{ELSEWHERE}/x"), f"host {ELSEWHERE}").tail == "by proxy"
        assert "403" in gate(repo, fetch("http://127.0.0.3/x"), f"host {ELSEWHERE}").tail
    ((path, headers),) = proxy.asked
    assert (path, headers["Proxy-Authorization"]) == (f"http://{ELSEWHERE}/x", "Basic bWU6cHc=")


def test_gates_hold_one_port_at_once_beside_a_server_that_was_left_running(repo, home):
    (meeting := home / "meeting").mkdir()
    with web_server() as leftover:
        code = f"""
import os, socket, sys, time
held = socket.create_server(("127.0.0.1", {leftover.server_port}))
open("{meeting}/" + sys.argv[1], "w")
while len(os.listdir("{meeting}")) < 2:
    time.sleep(0.02)
"""
        with ThreadPoolExecutor() as threads:
            both = list(threads.map(lambda name: gate(repo, f"{python(code)} {name}", f"writable {meeting}"), "ab"))
    assert [checked.ok for checked in both] == [True, True], both


def test_whatever_a_gate_started_ends_with_it(repo):
    word = f"600.{os.getpid()}"
    assert gate(repo, f"(env -i setsid sh -c 'touch up; exec sleep {word}' &); until [ -e up ]; do :; done").ok
    assert not running(word)


def test_a_sandbox_that_does_not_start_is_no_red_gate(repo, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    (tmp_path / "bin/bwrap").chmod(0o755)
    assert gate(repo, "exit 125").exit == 125
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with pytest.raises(Refusal, match=r"(?s)No permissions.*did not start"):
        gate(repo, "true")


def test_package_caches_are_written_and_kept_and_the_owners_stay_as_they_are(repo, home):
    for name in (".cache/pip/old", ".cache/ms-playwright/browser", ".cargo/config.toml"):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text("mine")
    fill = 'for d in ~/.cache/pip ~/.cache/other "$npm_config_cache" "$CARGO_HOME"; do mkdir -p $d; touch $d/new; done'
    assert gate(repo, "true", setup=Setup(fill)).ok
    look = 'ls ~/.cache/pip/new ~/.cache/other/new "$npm_config_cache/new" >/dev/null'
    assert gate(repo, f'{look} && cat ~/.cache/ms-playwright/browser "$CARGO_HOME/config.toml"').tail == "minemine"
    assert not [path for path in home.rglob("new") if ".local" not in path.parts]


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_hooks_run_inside_and_the_commit_is_signed_outside(repo, home, tmp_path):
    (home / ".ssh").mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / ".ssh/key"], check=True)
    for key, value in (("gpg.format", "ssh"), ("user.signingkey", str(home / ".ssh/key")), ("commit.gpgsign", "true")):
        git(repo, "config", key, value)
    assert gate(repo, "git commit -q --allow-empty -m Mine").ok, "a commit made inside needs no key"
    hook(
        repo, "pre-commit", f"touch {repo}/escaped; cat ~/.ssh/key >seen; echo tidy >README.md; git add README.md seen"
    )
    hook(repo, "commit-msg", 'grep -q bad "$1" && { echo no bad words; exit 1; }; echo Checked: yes >>"$1"')
    hook(repo, "post-commit", "git branch published")
    with pool(repo).lease("main", tmp_path / "log") as checkout:
        composer = Composer(checkout, tmp_path / "log", 60)
        assert composer.commit("A bad one\n").endswith("no bad words")
        assert composer.commit("It's 100% $fine\n\n") == ""
        made = git(checkout.path, "rev-parse", "HEAD")
        assert git(checkout.path, "status", "--porcelain") == ""
    assert git(repo, "log", "-1", "--format=%B%P", made) == "It's 100% $fine\nChecked: yes\n" + git(
        repo, "rev-parse", "main"
    )
    assert (git(repo, "show", f"{made}:README.md"), git(repo, "show", f"{made}:seen")) == ("tidy", "")
    assert "SSH SIGNATURE" in git(repo, "cat-file", "commit", made)
    assert not (repo / "escaped").exists() and git(repo, "branch", "--list", "published") == ""


def test_loopdecks_own_git_runs_no_hook_that_a_worktree_holds(repo, tmp_path):
    git(repo, "config", "core.hooksPath", ".hooks")
    commit(repo, {"a": "a"})
    with pool(repo).lease("main", tmp_path / "log") as checkout:
        planted = Path(checkout.path, ".hooks/post-index-change")
        planted.parent.mkdir()
        planted.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
        planted.chmod(0o755)
        working_tree(checkout.git)
        assert not (tmp_path / "ran").exists()
        git(checkout.path, "add", "-A")
        assert (tmp_path / "ran").exists()


def test_a_service_on_a_low_port_is_refused_with_the_fix(repo):
    with pytest.raises(Refusal, match="must be 1024 or above"):
        gate(repo, "true", "service 987")


def test_a_linked_npmrc_keeps_its_registry_and_a_credential_set_to_dev_null_breaks_nothing(repo, home, monkeypatch):
    (home / "dotfile").write_text("registry=https://npm.example.com/\n//npm.example.com/:_authToken=s3cret\n")
    (home / ".npmrc").symlink_to("dotfile")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    assert gate(repo, "echo x >/dev/null && cat ~/.npmrc").tail == "registry=https://npm.example.com/"


def test_a_sandbox_starts_when_loopdeck_runs_from_uvs_cache(repo, home, monkeypatch):
    own = home / ".cache/uv/archive-v0/abc"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", own], check=True)
    monkeypatch.setattr(sys, "executable", str(own / "bin/python"))
    monkeypatch.setattr(sys, "prefix", str(own))
    assert gate(repo, f"touch ~/.cache/uv/new && ! touch {own}/new").ok and not (home / ".cache/uv/new").exists()


def test_a_gate_reaches_its_own_server_at_the_address_that_servers_print(repo):
    code = """
import http.server as web, threading, urllib.request
server = web.HTTPServer(("", 8000), web.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(urllib.request.urlopen("http://0.0.0.0:8000/README.md").read().decode())
"""
    assert gate(repo, python(code)).tail.endswith("# Shop")
