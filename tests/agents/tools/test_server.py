import asyncio
import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from mcp import Client, StdioServerParameters

from loopdeck.agents.tools.catalogue import TOOLS
from loopdeck.api.control import control_socket
from loopdeck.providers import registry
from tests.agents.tools.calling import call, said, start, tool
from tests.harness import deck_at
from tests.support import loopdeck

BRIDGE = [sys.executable, "-m", "loopdeck", "mcp"]


def request(id, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params})


def access(deck):
    return deck._services.fleet.access


async def post(url, token, **headers):
    def send():
        connection = HTTPConnection(urlsplit(url).netloc, timeout=60)
        sent = {"Content-Type": "application/json", "Accept": "application/json", **headers}
        sent |= {"Authorization": f"Bearer {token}"} if token else {}
        connection.request("POST", "/mcp", request(1, "tools/call", name="list_agents"), sent)
        reply = connection.getresponse()
        return reply.status, reply.read().decode()

    return await asyncio.to_thread(send)


async def test_a_first_prompt_can_call_and_only_an_agents_token_is_let_in(repo):
    async with deck_at(repo) as deck:
        await start(deck, "ada", tool("list_agents"))
        assert "ada (you)" in said(deck, "ada", "result")[0]
        url, token = access(deck).url, access(deck).token("ada")
        assert (await post(url, ""))[0] == (await post(url, "guessed"))[0] == 401
        assert (await post(url, token, Origin="http://localhost:3000"))[0] == 403
        assert (await post(url, token, Host="shop.example"))[0] == 403
        assert (await post(url, token))[0] == 200

    async with deck_at(repo) as deck:
        assert "ada (you)" in (await post(url, token))[1]
        await deck.agents.close("ada")
        await start(deck, "ada")
        assert (await post(url, token))[0] == 401


async def test_a_port_that_is_taken_gives_way_and_an_open_connection_does_not_hold_up_the_end(repo):
    async with deck_at(repo) as deck:
        port = urlsplit(access(deck).url).port
    with socket.create_server(("127.0.0.1", port)), socket.socket() as idle:
        async with deck_at(repo) as deck:
            url, token = deck.tools.admit("ide")
            idle.connect(("127.0.0.1", urlsplit(url).port))
            assert urlsplit(url).port != port and (await post(url, token))[0] == 200
        assert await asyncio.to_thread(idle.recv, 1) == b""


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_official_client_passes_through_the_bridge_as_a_guest(repo, mode):
    bridge = StdioServerParameters(command=BRIDGE[0], args=BRIDGE[1:], env=dict(os.environ), cwd=repo)
    async with deck_at(repo) as deck, control_socket(deck), Client(bridge, mode=mode) as client:
        assert [each.name for each in (await client.list_tools()).tools] == list(TOOLS)
        kept = await client.call_tool("remember", {"key": "größe", "text": "日本語"})
        assert not kept.is_error and "you are guest:ide" in kept.content[0].text
        assert "> 日本語" in await call(deck, "guest:ide", "recall")
        refused = await client.call_tool("ask_owner", {"question": "Which?"})
        assert refused.is_error and "recommendation: Field required" in refused.content[0].text


async def test_the_bridge_of_a_hosted_agent_speaks_for_it_even_with_its_environment_cleared(repo):
    (repo / "in").write_text(request(7, "tools/call", name="list_agents") + "\n")
    command = f"env -u LOOPDECK_TOKEN -u LOOPDECK_TOOLS -u LOOPDECK_AGENT {' '.join(BRIDGE)} < in > out"
    async with deck_at(repo) as deck:
        await start(deck, "ada", f"[[run {command}]]")
    assert "ada (you)" in json.loads((repo / "out").read_text())["result"]["content"][0]["text"]


def test_with_no_deck_and_bad_input_stdout_is_only_protocol_and_the_sdk_is_not_imported(repo):
    lines = [request(1, "initialize", protocolVersion="2025-06-18"), "{oops", "[]", "", request(2, "tools/list")]
    lines += ['{"jsonrpc": "2.0", "method": "notifications/initialized"}', request(3, "tools/call", name="recall")]
    command = [BRIDGE[0], "-X", "importtime", *BRIDGE[1:]]
    done = subprocess.run(command, cwd=repo, input="\n".join(lines), capture_output=True, text=True, check=True)
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    results = {reply["id"]: reply["result"] for reply in replies if "result" in reply}
    assert {reply["jsonrpc"] for reply in replies} == {"2.0"} and len(replies) == 5
    assert sorted(reply["error"]["code"] for reply in replies if "error" in reply) == [-32700, -32600]
    assert results[1]["protocolVersion"] == "2025-06-18" and len(results[2]["tools"]) == len(TOOLS)
    assert results[3]["isError"] and "loopdeck start" in results[3]["content"][0]["text"]
    imported = {line.split()[-1].partition(".")[0] for line in done.stderr.splitlines()}
    assert "click" in imported and not imported & {"mcp", "mcp_types", "uvicorn", "textual"}


def test_your_setup_is_yours_until_you_approve_the_providers_own_command(repo, tmp_path):
    program = tmp_path / "bin/agy"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/ran\n')
    program.chmod(0o755)
    env = {**os.environ, "PATH": f"{program.parent}:{os.environ['PATH']}"}
    unanswered = loopdeck(repo, "register", "agy", env=env, check=False)
    assert unanswered.returncode == 1 and "agy mcp add loopdeck --" in unanswered.stdout
    hosted = loopdeck(repo, "register", "agy", "--yes", env=env | {"LOOPDECK_AGENT": "deck:ada"}, check=False)
    assert "Only the owner" in hosted.stderr and not (tmp_path / "ran").exists()
    loopdeck(repo, "register", "agy", "--yes", env=env)
    assert (tmp_path / "ran").read_text().endswith("-m loopdeck mcp --name agy\n")


async def test_the_server_has_loaded_before_a_cli_that_would_not_wait_for_it_gets_its_first_prompt(repo, monkeypatch):
    async with deck_at(repo) as deck:
        monkeypatch.setitem(registry._loaded, "standin", replace(registry.get("standin"), lists_tools_at_start=True))
        await deck.agents.new("idle", provider="standin", worktree=False)
        assert not deck.tools.served.is_set()
        await deck.agents.new("prompted", provider="standin", prompt="Hello")
        assert deck.tools.served.is_set()


def test_the_server_loads_without_the_sdks_client_which_can_still_be_imported():
    program = """
import sys
from loopdeck.api import tool_server
tool_server._import_server()
assert not {"mcp.client", "cryptography"} & set(sys.modules)
from mcp import Client
from mcp.server import MCPServer
"""
    subprocess.run([sys.executable, "-c", program], check=True)
