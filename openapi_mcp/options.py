"""From flags, variables and the config file to Settings. Flags win, then variables."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from datetime import date
from typing import Any
lazy import tomllib

import msgspec
from msgspec.structs import replace

from openapi_mcp import settings as model
from openapi_mcp.errors import ConfigError
from openapi_mcp.jsontext import thawed
from openapi_mcp.settings import ApiSettings, Settings
from openapi_mcp.text import did_you_mean

type Options = dict[str, Any]

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")
_TIED = re.compile(r"([A-Za-z0-9][\w.-]*)=(.+)", re.DOTALL)
_SEPARATORS = {"header": ":", "document_header": ":", "server_var": "=", "set": "="}
_PATHS = frozenset(
    {"spec", "overlay", "allow_refs", "files", "audit", "ca_file", "client_cert", "client_key"}
    | {"file", "client_secret_file", "refresh_token_file"}
)
_SECTIONS = {
    "limits": model.Limits,
    "auth": model.Login,
    "tokens": model.Token,
    "jwt": model.Jwt,
    "access": model.Access,
    "apis": ApiSettings,
}
_DEFAULTS: Options = dict(
    zip(Settings.__struct_encode_fields__, msgspec.structs.astuple(Settings()), strict=True)
)
_NOT_FROM_VARIABLES = {*_SECTIONS, "format"}
_CREDENTIAL_OPTIONS = ("header", "document_header", "forward_header", "auth")


def resolve(
    given: Mapping[str, Any],
    defaults: Mapping[str, Any] = frozendict(),
    prefixes: Collection[str] = (),
    *,
    use_variables: bool = True,
) -> Settings:
    """The settings for options as a user gives them, `config` among them."""
    found = resolve_servers(given, defaults, prefixes, use_variables=use_variables)
    if len(found) > 1:
        raise ConfigError("this config file describes several servers: run it with `serve`")
    return found[0]


def resolve_servers(
    given: Mapping[str, Any],
    defaults: Mapping[str, Any] = frozendict(),
    prefixes: Collection[str] = (),
    *,
    use_variables: bool = True,
) -> list[Settings]:
    """One Settings for each `[servers.NAME]` of the config file, or else just one."""
    variables = _from_variables() if use_variables else {}
    config = given.get("config") or (use_variables and os.environ.get("OPENAPI_MCP_CONFIG"))
    shared = expand(read_config(config)) if config else {}
    tables = shared.pop("servers", None) or {"": {}}
    own = own_options(given, [*prefixes, *shared.get("apis", ())])
    for table in (own, *own.get("apis", {}).values()):
        table |= {
            name: expand(table[name]) for name in table.keys() & {"header", "document_header"}
        }
    found = []
    for name, table in tables.items():
        path = {"path": f"/{name}/mcp"} if name else {}
        layers = expand(dict(defaults)), path, shared, table, variables, own
        found.append(to_settings(merge(*layers)))
    if len({settings.path for settings in found}) < len(found):
        raise ConfigError(f"{config}: two servers have the same path")
    return found


def own_options(given: Mapping[str, Any], prefixes: Collection[str] = ()) -> Options:
    """Flags or keywords in the config file's shape. `PREFIX=VALUE` goes to that document."""
    given = thawed(given)
    options = {name: one for name, one in given.items() if one is not None and name != "config"}
    apis = _documents(_listed(options.pop("spec", [])), options)
    for name in options.keys() & ApiSettings.__struct_encode_fields__:
        if isinstance(options[name], dict):
            continue
        by_prefix: dict[str, list[str]] = {}
        for value in _listed(options.pop(name)):
            prefix, rest = _split_prefix(value)
            tied = prefix and prefix in (*apis, *prefixes) and (name != "set" or "=" in rest)
            by_prefix.setdefault(prefix if tied else "", []).append(rest if tied else value)
        for prefix, values in by_prefix.items():
            table = apis.setdefault(prefix, {}) if prefix else options
            table[name] = values[-1] if _DEFAULTS[name] == "" else values
    return merge(given_options(options), given_options({"apis": apis}) if apis else {})


def _documents(specs: list[str], options: Options) -> dict[str, Options]:
    """A table for each of several documents. A lone one with no prefix goes into `options`."""
    named = [("", spec) if os.path.exists(spec) else _split_prefix(spec) for spec in specs]
    if len(named) == 1 and not named[0][0]:
        options["spec"] = specs[0]
        return {}
    apis: dict[str, Options] = {}
    for prefix, spec in named:
        prefix = prefix or os.path.splitext(os.path.basename(spec.partition("?")[0]))[0]
        if not prefix or prefix in apis:
            raise ConfigError(f"two documents have the prefix {prefix!r}: name them PREFIX=SPEC")
        apis[prefix] = {"spec": spec}
    return apis


def _listed(value: Any) -> list[str]:
    return [str(one) for one in (value if isinstance(value, list | tuple) else [value])]


def given_options(given: Mapping[str, Any]) -> Options:
    """Options in their config-file shape: `["a=1"]` is `{"a": "1"}`, one rule is a list of one."""
    options: Options = {}
    for name, value in given.items():
        if value is None:
            continue
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        default = _DEFAULTS.get(name)
        if isinstance(value, str) and (name in _SEPARATORS or default == ()):
            value = [value]
        if isinstance(value, list | tuple):
            value = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
            if name in _SEPARATORS:
                value = dict(_pair(name, str(item)) for item in value)
        elif name in ("apis", "servers") and isinstance(value, dict):
            value = {key: _table(f"{name}.{key}", table) for key, table in value.items()}
        options[name] = value
    return options


def merge(*layers: Mapping[str, Any]) -> Options:
    """Later layers win. Tables merge by key; lists replace."""
    merged: Options = {}
    for layer in layers:
        for name, value in layer.items():
            both = isinstance(value, dict) and isinstance(merged.get(name), dict)
            merged[name] = merge(merged[name], value) if both else value
    return merged


def read_config(path: str | os.PathLike[str]) -> Options:
    """The file's options, with `${VAR}` left as written and paths taken from the file's folder."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            options = given_options(tomllib.loads(file.read()))
    except OSError as error:
        raise ConfigError(f"{path}: cannot read the config file: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ConfigError(f"{path}: the config file is not TOML in UTF-8: {error}") from error
    if options.get("format", 1) != 1:
        raise ConfigError(f"{path}: format {options['format']!r} needs a newer openapi-mcp")
    anchored: Options = _anchored(options, os.path.dirname(path), "")
    return anchored


def expand(value: Any) -> Any:
    """Replace each `${VAR}` in the strings of a value. `$${VAR}` stands for the text `${VAR}`."""
    if isinstance(value, str):
        return _VARIABLE.sub(_variable, value)
    if isinstance(value, dict):
        return {key: expand(member) for key, member in value.items()}
    return [expand(member) for member in value] if isinstance(value, list) else value


def to_settings(options: Options) -> Settings:
    try:
        settings = msgspec.convert(options, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(_explained(str(error))) from None
    if settings.files and not settings.stdio:
        raise ConfigError("--files gives callers a folder of this machine, so it needs --stdio")
    if settings.stdio and settings.workers > 1:
        raise ConfigError("--workers is for HTTP; leave it out with --stdio")
    if settings.store and not settings.signing_key:
        raise ConfigError(
            "servers that share a store must share a key too: set signing_key, or "
            "OPENAPI_MCP_SIGNING_KEY, to 32 or more random characters"
        )
    if 0 < len(settings.signing_key) < 32:
        raise ConfigError("signing_key must have 32 characters or more")
    return settings


def _split_prefix(text: str) -> tuple[str, str]:
    """`PREFIX=VALUE` as its parts. Without a prefix, the first is empty."""
    tied = _TIED.fullmatch(text)
    return (tied[1], tied[2]) if tied else ("", text)


def api_settings(settings: Settings, prefix: str, alone: bool) -> ApiSettings:
    """What applies to one document: the shared options, then its own table."""
    for name in () if alone else _CREDENTIAL_OPTIONS:
        if getattr(settings, name):
            flag = "" if name == "auth" else f"as --{name.replace('_', '-')} 'PREFIX=…', or "
            raise ConfigError(
                f"with several documents, {name} must be tied to one of them, so that no secret "
                f"reaches the wrong API: give it {flag}under [apis.PREFIX]"
            )
    own = settings.apis.get(prefix, ApiSettings())
    values = {}
    for name in ApiSettings.__struct_fields__:
        shared, mine = getattr(settings, name), getattr(own, name)
        values[name] = shared | mine if isinstance(shared, dict) else mine or shared
    return replace(own, **values)


def _table(name: str, table: Any) -> Options:
    if not isinstance(table, dict):
        raise ConfigError(f"{name} must be a table of options")
    return given_options(table)


def _pair(option: str, text: str) -> tuple[str, str]:
    name, separator, value = text.partition(_SEPARATORS[option])
    if not separator or not name.strip():
        form = "'Name: value'" if _SEPARATORS[option] == ":" else "NAME=VALUE"
        raise ConfigError(f"--{option.replace('_', '-')} takes {form}")
    return name.strip(), value.strip() if separator == ":" else value


def _variable(found: re.Match[str]) -> str:
    if found[1]:
        return found[0][1:]
    if found[2] not in os.environ:
        raise ConfigError(f"${{{found[2]}}} is used, but the variable {found[2]} is not set")
    return os.environ[found[2]]


def _from_variables() -> Options:
    def present() -> Iterator[tuple[str, Any]]:
        for name, default in _DEFAULTS.items():
            value = os.environ.get(f"OPENAPI_MCP_{name.upper()}")
            if value and name not in _NOT_FROM_VARIABLES:
                if name in _SEPARATORS:
                    yield name, value.splitlines()
                else:
                    yield name, re.split(r"\s*[,\n]\s*", value.strip()) if default == () else value

    return given_options(dict(present()))


def _anchored(value: Any, folder: str, key: str) -> Any:
    if isinstance(value, dict) and key not in _SEPARATORS:
        return {name: _anchored(member, folder, name) for name, member in value.items()}
    if isinstance(value, list):
        return [_anchored(member, folder, key) for member in value]
    if key == "expires" and type(value) is date:
        return f"{value}T00:00:00Z"
    is_path = key in _PATHS and isinstance(value, str) and value not in ("", "stderr")
    if is_path and ":" not in value and not value.startswith("${"):
        return os.path.join(folder, os.path.expanduser(value))
    return value


def _explained(message: str) -> str:
    """msgspec's complaint in the words of options. It never holds the value."""
    problem, _, place = message.partition(" - at `$")
    place = place.strip(".`")
    if unknown := re.match(r"Object contains unknown field `(.*)`", problem):
        sections = [_SECTIONS[part] for part in re.findall(r"\w+", place) if part in _SECTIONS]
        known = (sections[-1] if sections else Settings).__struct_encode_fields__
        under = f" under {place}" if place else ""
        return f"unknown option {unknown[1]!r}{under}.{did_you_mean(unknown[1], known)}"
    if "digest" in place:
        problem = "expected the 64 hex digits that `openapi-mcp token` prints, not the token"
    return f"option {place}: {problem[0].lower()}{problem[1:]}"
