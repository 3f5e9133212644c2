"""What the deck's tools do for the agents that call them. Nothing here knows of MCP."""
