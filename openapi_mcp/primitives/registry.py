"""What a server offers now, and who wants to hear when that changes."""

from collections.abc import Callable, Iterable

from openapi_mcp.errors import ConfigError, RegistrationError
from openapi_mcp.primitives.tool import Tool
lazy from openapi_mcp.primitives.readable import Prompt, Resource

type Listener = Callable[[str, str], None]
"""Called, on any thread, with a notification's method and the URI that it is about, if any."""

TOOLS_CHANGED = "notifications/tools/list_changed"
PROMPTS_CHANGED = "notifications/prompts/list_changed"
RESOURCES_CHANGED = "notifications/resources/list_changed"
RESOURCE_UPDATED = "notifications/resources/updated"


class Registry:
    """Each table is replaced, never changed, so that a reader on another thread sees it whole."""

    def __init__(self) -> None:
        self.tools: dict[str, Tool] = {}
        self.own_tools: dict[str, Tool] = {}
        self.resources: dict[str, Resource] = {}
        self.prompts: dict[str, Prompt] = {}
        self.listeners: set[Listener] = set()
        self.reloads = False

    @property
    def can_change(self) -> bool:
        return bool(self.reloads or self.own_tools or self.resources or self.prompts)

    def add_tool(self, tool: Tool) -> None:
        tool.verify()
        if tool.name in self.tools:
            raise tool.unfit("another tool has this name")
        self.own_tools = {**self.own_tools, tool.name: tool}
        self.tools = {**self.tools, tool.name: tool}
        self.announce(TOOLS_CHANGED)

    def remove_tool(self, name: str) -> None:
        if name not in self.own_tools:
            raise RegistrationError(f"there is no Python tool {name!r} to remove")
        self.own_tools = {key: tool for key, tool in self.own_tools.items() if key != name}
        self.tools = {key: tool for key, tool in self.tools.items() if key != name}
        self.announce(TOOLS_CHANGED)

    def set_api_tools(self, tools: Iterable[Tool]) -> None:
        table = {tool.name: tool for tool in tools}
        if clashes := table.keys() & self.own_tools.keys():
            raise ConfigError(f"an operation and a Python tool are both named {min(clashes)!r}")
        self.tools = table | self.own_tools
        self.announce(TOOLS_CHANGED)

    def add_resource(self, resource: Resource) -> None:
        if resource.uri in self.resources:
            raise resource.unfit(f"another resource has the URI {resource.uri!r}")
        self.resources = {**self.resources, resource.uri: resource}
        self.announce(RESOURCES_CHANGED)

    def add_prompt(self, prompt: Prompt) -> None:
        if prompt.labels.name in self.prompts:
            raise prompt.unfit(f"another prompt has the name {prompt.labels.name!r}")
        self.prompts = {**self.prompts, prompt.labels.name: prompt}
        self.announce(PROMPTS_CHANGED)

    def find_resource(self, uri: str) -> Resource | None:
        fixed = self.resources.get(uri)
        if fixed and not fixed.variables:
            return fixed
        return next((one for one in self.resources.values() if one.match(uri) is not None), None)

    def announce(self, method: str, uri: str = "") -> None:
        for listener in tuple(self.listeners):
            listener(method, uri)
