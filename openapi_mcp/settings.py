"""Every option, with its default. `options.py` fills these from flags, variables and the file."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MIB = 1024 * 1024
DEFAULT_RATE = 6000
Count = Annotated[int, Meta(ge=1)]
Natural = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]
Digest = Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]
Strings = tuple[str, ...]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # several hold secrets


class Limits(Section, frozen=True):
    request_size: Count = 16 * MIB
    request_seconds: Seconds = 60
    nesting: Annotated[int, Meta(ge=4, le=250)] = 100
    batch: Count = 100
    answer_size: Count = 32 * MIB
    file_size: Count = 256 * MIB
    in_flight: Count = 512
    rate: Natural | None = None
    """Calls a minute for each caller; 0 for no limit. Unset: DEFAULT_RATE from the network."""
    retries: Natural = 2
    redirects: Natural = 5
    input_seconds: Seconds = 600
    idempotency_seconds: Seconds = 3600
    idempotency_size: Count = MIB
    store_size: Count = 256 * MIB
    subscriptions: Count = 512
    subscription_events: Count = 100
    subscription_bytes: Count = MIB
    subscription_seconds: Seconds = 30
    document_size: Count = 512 * MIB
    document_nesting: Annotated[int, Meta(ge=16, le=400)] = 200
    document_files: Count = 50_000
    document_aliases: Count = 2_000_000


class Login(Section, frozen=True):
    """How the secret of one security scheme is come by."""

    secret: str = ""
    file: str = ""
    client_id: str = ""
    client_secret: str = ""
    client_secret_file: str = ""
    client_auth: Literal["basic", "post"] = "basic"
    refresh_token: str = ""
    refresh_token_file: str = ""
    token_url: str = ""
    scope: str = ""
    audience: str = ""
    exchange: bool = False


class Token(Section, frozen=True):
    name: str
    digest: Digest
    scopes: Strings = ()
    expires: datetime | None = None


class Jwt(Section, frozen=True):
    issuer: str
    audience: str
    jwks_url: str = ""
    algorithms: Strings = ("RS256", "ES256")
    scopes: Strings = ()
    """What every caller needs; advertised to clients."""
    ca_file: str = ""
    keys_seconds: Seconds = 300


class Access(Section, frozen=True):
    callers: Strings = ("*",)
    scopes: Strings = ()
    call: Strings = ()
    listing: Strings | None = field(default=None, name="list")


class ApiSettings(Section, frozen=True):
    """The options that belong to one document and its API."""

    spec: str = ""
    overlay: Strings = ()
    allow_refs: Strings = ()
    document_header: dict[str, str] = {}
    base_url: str = ""
    server_var: dict[str, str] = {}
    header: dict[str, str] = {}
    forward_header: Strings = ()
    fixed: dict[str, object] = field(default={}, name="set")
    auth: dict[str, Login] = {}
    ca_file: str = ""
    client_cert: str = ""
    client_key: str = ""


class Settings(ApiSettings, frozen=True):
    format: Literal[1] = 1
    apis: dict[str, ApiSettings] = {}

    name: str = ""
    version: str = ""
    instructions: str = ""
    include: Strings = ()
    exclude: Strings = ()
    read_only: bool = False
    mode: Literal["tools", "search"] = "tools"
    output_schemas: bool = False
    result_budget: Annotated[int, Meta(ge=200)] | None = None
    files: str = ""
    timeout: Seconds = 30
    reload: bool = False
    reload_seconds: Seconds | None = None

    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8000
    path: Annotated[str, Meta(pattern="^(/[A-Za-z0-9._~-]+)+$")] = "/mcp"
    stdio: bool = False
    strict: bool = False
    workers: Count = 1

    token_digest: tuple[Digest, ...] = ()
    tokens: tuple[Token, ...] = ()
    jwt: Jwt | None = None
    public_url: str = ""
    allow_anonymous: bool = False
    allowed_hosts: Strings = ()
    allowed_origins: Strings = ()
    access: tuple[Access, ...] | None = None
    confirm: Strings = ()

    store: str = ""
    signing_key: str = ""
    audit: str = ""
    metrics: bool = False
    tracing: bool = False
    limits: Limits = Limits()

    writes: Strings = ()
    """The writes that `check --live` may call."""
    ignore: Strings = ()
    """Findings that `check` leaves out: `RULE_ID` or `RULE_ID:TOOL`, both globs."""
