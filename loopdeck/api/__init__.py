"""The control socket for the owner's commands, and the MCP server for agents' tools."""
