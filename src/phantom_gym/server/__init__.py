"""The OpenEnv and MCP server, with its playground."""
