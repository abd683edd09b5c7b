"""MCP with no sockets and no OpenAPI: one message in, its reply out."""
