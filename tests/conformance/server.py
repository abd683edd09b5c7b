"""The server that the official conformance suite expects, on the public API alone."""

import argparse
import asyncio
import base64
import io
import itertools
import struct
import wave
import zlib

from openapi_mcp import Context, Server, Tool, ToolError

server = Server("conformance", instructions="A fixture for the conformance suite.")
serials = itertools.count()


def png():
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 2, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n"
        + header
        + chunk(b"IDAT", zlib.compress(b"\0\xff\0\0"))
        + chunk(b"IEND", b"")
    )


def wav():
    with wave.open(buffer := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16))
    return buffer.getvalue()


def media(kind, media_type, data):
    return {"type": kind, "mimeType": media_type, "data": base64.b64encode(data).decode()}


def embedded(uri, text):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": text}}


def form(field, kind="string"):
    return {"type": "object", "properties": {field: {"type": kind}}, "required": [field]}


def sampling(question):
    message = {"role": "user", "content": {"type": "text", "text": question}}
    return {"method": "sampling/createMessage", "params": {"messages": [message], "maxTokens": 50}}


IMAGE = media("image", "image/png", png())
ROOTS = {"method": "roots/list", "params": {}}
NAME = {
    "method": "elicitation/create",
    "params": {"message": "Your name?", "requestedSchema": form("name")},
}
FIXED = {
    "test_simple_text": "Plain words.",
    "test_logging_tool": "Nothing was logged.",
    "test_image_content": IMAGE,
    "test_audio_content": media("audio", "audio/wav", wav()),
    "test_embedded_resource": embedded("test://embedded-resource", "Inside."),
    "test_multiple_content_types": [
        {"type": "text", "text": "Three kinds:"},
        IMAGE,
        embedded("test://mixed", "Inside."),
    ],
}
ASKING = {
    "test_missing_capability": {"reply": sampling("Anything?")},
    "test_streaming_elicitation": {"user_name": NAME},
    "test_input_required_result_sampling": {
        "capital_question": sampling("Which city is the capital of France?")
    },
    "test_input_required_result_list_roots": {"client_roots": ROOTS},
    "test_input_required_result_multiple_inputs": {
        "user_name": NAME,
        "greeting": sampling("Greet me."),
        "client_roots": ROOTS,
    },
}

for name, value in FIXED.items():
    server.add_tool(Tool(name, "Returns fixed content.", {"type": "object"}, lambda _, v=value: v))


def asker(requests):
    def ask(context: Context) -> str:
        """Asks the client, and repeats what it said."""
        return f"The client said: {context.request_input(requests)}"

    return ask


for name, requests in ASKING.items():
    server.tool(name=name)(asker(requests))


@server.tool
def test_error_handling() -> str:
    """Always fails."""
    raise ToolError("This tool always fails.")


@server.tool
async def test_tool_with_progress(context: Context) -> str:
    """Reports progress three times."""
    for done in (0, 50, 100):
        context.progress(done, 100)
        await asyncio.sleep(0.05)
    return "Done."


@server.tool
def test_trigger_tool_change() -> str:
    """Adds a tool."""
    server.add_tool(Tool(f"added_{next(serials)}", "A new tool.", {"type": "object"}, str))
    return "Added."


@server.tool
def test_trigger_prompt_change() -> str:
    """Adds a prompt."""
    server.prompt(name=f"added_{next(serials)}")(test_simple_prompt)
    return "Added."


@server.tool
def test_input_required_result_elicitation(context: Context) -> str:
    """Asks for a name."""
    answer = context.ask("Your name?", form("name"), key="user_name")
    return f"Hello, {answer['name']}!" if answer else "Hello!"


@server.tool
def test_input_required_result_request_state(context: Context) -> str:
    """Asks for a confirmation."""
    context.ask("Go on?", form("ok", "boolean"), key="confirm")
    return "state-ok"


server.tool(name="test_input_required_result_tampered_state")(
    test_input_required_result_request_state
)


@server.tool
def test_input_required_result_multi_round(context: Context) -> str:
    """Asks twice."""
    first = context.ask("Your name?", form("name"), key="step1")
    second = context.ask("Your colour?", form("color"), key="step2")
    return f"{first} and {second}"


@server.tool
def test_input_required_result_capabilities(context: Context) -> str:
    """Asks only for what the client can give."""
    possible = {"elicitation": NAME, "sampling": sampling("Anything?"), "roots": ROOTS}
    return str(
        context.request_input({k: v for k, v in possible.items() if k in context.capabilities})
    )


TEXT = {"type": "string"}
MIRRORED = {
    "region": TEXT | {"x-mcp-header": "Region"},
    "priority": {"type": "integer", "x-mcp-header": "Priority"},
}
server.add_tool(
    Tool(
        "test_custom_headers",
        "Mirrors its arguments.",
        {"type": "object", "properties": MIRRORED},
        str,
    )
)

CONTACT = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": TEXT, "city": TEXT},
        }
    },
    "properties": dict.fromkeys(("name", "phone", "email"), TEXT)
    | {
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": TEXT | {"enum": ["phone", "email"]},
    },
    "allOf": [{"anyOf": [{"required": [way]} for way in ("phone", "email")]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}
server.add_tool(Tool("json_schema_2020_12_tool", "Takes a contact.", CONTACT, str))


@server.resource("test://static-text")
def static_text() -> str:
    """Some text."""
    return "Plain words."


@server.resource("test://static-binary", mime_type="image/png")
def static_binary() -> bytes:
    """An image."""
    return png()


@server.resource("test://template/{id}/data")
def templated(id: str) -> dict:
    """Data for an id."""
    return {"id": id}


@server.prompt
def test_simple_prompt() -> str:
    """Takes no arguments."""
    return "Say something."


@server.prompt(complete={"arg1": ["paris", "park", "test"]})
def test_prompt_with_arguments(arg1: str, arg2: str) -> str:
    """Takes two arguments."""
    return f"Compare {arg1} with {arg2}."


@server.prompt
def test_prompt_with_embedded_resource(resourceUri: str) -> list:
    """Embeds a resource."""
    return [embedded(resourceUri, "Inside."), "Read this."]


@server.prompt
def test_prompt_with_image() -> list:
    """Shows an image."""
    return [IMAGE, "Describe this."]


@server.prompt
def test_input_required_result_prompt(context: Context) -> str:
    """Asks for its context."""
    return f"Use this: {context.ask('In what context?', form('context'), key='user_context')}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--lenient", action="store_true", help="answer older revisions too")
    options = parser.parse_args()
    server.run(port=options.port, strict=not options.lenient)
