"""The MCP server: stateless streamable HTTP, so that a restart of the app needs no reconnecting."""

from __future__ import annotations

import asyncio
import logging
import socket
from typing import Any

import mcp.types as types
import uvicorn
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

from loopdeck import __version__
from loopdeck.deck.deck import Deck
from loopdeck.model.errors import Refusal

log = logging.getLogger(__name__)

CALLER = "loopdeck.caller"


async def serve(deck: Deck, listener: socket.socket) -> None:
    """Serve until cancelled. Calls in flight can be dropped then, because a check's pending result is stored."""
    manager = StreamableHTTPSessionManager(_server(deck), json_response=True, stateless=True)
    port = listener.getsockname()[1]

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        scheme, _, token = headers.get("authorization", "").partition(" ")
        caller = deck.tools.holder(token.strip()) if scheme.lower() == "bearer" else None
        if "origin" in headers or headers.get("host") not in (f"127.0.0.1:{port}", f"localhost:{port}"):
            await _refused(403, "loopdeck's tools are not for web pages.")(scope, receive, send)
        elif caller is None:
            await _refused(401, "This needs the token that loopdeck gave the agent.")(scope, receive, send)
        elif scope["path"] != "/mcp":
            await _refused(404, "The tools are at /mcp.")(scope, receive, send)
        else:
            await manager.handle_request({**scope, CALLER: caller}, receive, send)

    # Only uvicorn's protocol is used: its `Server` wakes ten times a second, takes signals and waits for clients.
    config = uvicorn.Config(guarded, http="h11", ws="none", log_config=None, access_log=False, proxy_headers=False)
    state = ServerState()
    # A connection that is kept open could be closed just as a call goes out on it.
    state.default_headers = [(b"connection", b"close")]
    async with manager.run():
        server = await asyncio.get_running_loop().create_server(lambda: H11Protocol(config, state, {}), sock=listener)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            for connection in list(state.connections):
                connection.transport.abort()


def _refused(status: int, message: str) -> JSONResponse:
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": types.INVALID_REQUEST, "message": message}}
    return JSONResponse(body, status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)


def _server(deck: Deck) -> Server[Any]:
    listed = [types.Tool.model_validate(tool) for tool in deck.tools.listing()]

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listed)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        assert context.request is not None
        try:
            text = await deck.tools.call(context.request.scope[CALLER], params.name, params.arguments or {})
        except Refusal as refusal:
            return _result(str(refusal), failed=True)
        except Exception as error:
            log.exception("the tool %s failed", params.name)
            return _result(f"loopdeck has a bug here ({error!r}). Go on without this tool.", failed=True)
        return _result(text, failed=False)

    return Server(
        "loopdeck",
        version=__version__,
        instructions=deck.tools.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _result(text: str, *, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)
