"""The terminal front end: the commands, the control room and the MCP server."""
