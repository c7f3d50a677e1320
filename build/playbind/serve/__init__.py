"""Answer agent tools while they work: hooks and MCP."""
