"""One tool from a JSON Schema and one from a typed function. Run: python calculator.py"""

import math
import operator

from openapi_mcp import Server, Tool, ToolError

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"type": "number"},
        "operator": {"type": "string", "enum": list(OPERATORS)},
        "b": {"type": "number"},
    },
    "required": ["a", "operator", "b"],
}


def calculate(arguments: dict) -> float:
    if arguments["operator"] == "/" and arguments["b"] == 0:
        raise ToolError("Division by zero has no result.")
    return OPERATORS[arguments["operator"]](float(arguments["a"]), float(arguments["b"]))


server = Server(
    "math", tools=[Tool("calculate", "Do arithmetic", SCHEMA, calculate, effect="read")]
)


@server.tool(effect="read")
def mean(numbers: list[float]) -> float:
    """The average of some numbers."""
    if not numbers:
        raise ToolError("Give at least one number.")
    return math.fsum(numbers) / len(numbers)


if __name__ == "__main__":
    server.run(stdio=True)
