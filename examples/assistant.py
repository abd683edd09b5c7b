"""A prompt whose `tone` completes from its type. Run: openapi-mcp serve assistant.py:server"""

from typing import Literal

from openapi_mcp import Server

server = Server("assistant")


@server.prompt
def draft_reply(message: str, tone: Literal["friendly", "formal"] = "friendly") -> str:
    """Draft a reply to a customer.

    Args:
        message: What the customer wrote.
    """
    return f"Write a {tone} reply to this message:\n\n{message}"
