"""Access tokens from an OAuth 2 server: client credentials, refresh tokens, token exchange."""

import asyncio
import os
import tempfile
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from time import monotonic
from typing import Any
from urllib.parse import quote_plus, urlencode

from filelock import AsyncFileLock
from msgspec import Struct

from openapi_mcp.errors import ConfigError, ToolError
from openapi_mcp.jsontext import UNREADABLE, decode
from openapi_mcp.network import origin_of, public_form
from openapi_mcp.primitives.context import Context
from openapi_mcp.settings import Login
from openapi_mcp.text import clip
from openapi_mcp.upstream.credentials import Stored, basic
from openapi_mcp.upstream.masking import masked_text
from openapi_mcp.upstream.messages import Request, Response, Sender, SendFailure
lazy from openapi_mcp.log import log

_MOST_TOKENS = 10_000
_ANSWER_SIZE = 1024 * 1024
_EARLY_SECONDS = 60
_ASSUMED_LIFE_SECONDS = 3600


class _Token(Struct):
    value: str
    renew_at: float


class Grant:
    """The tokens of one scheme: one in all, or with token exchange one for each caller's."""

    def __init__(
        self, login: Login, url: str, discover: bool, sender: Callable[[], Sender], timeout: float
    ) -> None:
        """With `discover`, `url` is that of the OpenID configuration, which names the endpoint."""
        self._login = login
        self.url = url
        self.exchanges = login.exchange
        self.endpoint = "" if discover else url
        self._sender = sender
        self._timeout = timeout
        self._client_secret = Stored(login.client_secret, login.client_secret_file)
        self._refresh = Stored(login.refresh_token, login.refresh_token_file)
        self._rotated: tuple[str, str] = ("", "")
        self._tokens: dict[str, _Token] = {}
        self._requests: dict[str, asyncio.Task[_Token]] = {}
        self.own_secrets: tuple[str, ...] = (self._client_secret.read(), self._refresh.read())

    async def secret(self, context: Context) -> str:
        subject = ""
        if self._login.exchange:
            subject = (context.header("authorization") or "").partition(" ")[2].strip()
            if not subject or not context.caller.claims:  # our own tokens are shown to nobody
                raise ToolError("Token exchange needs a caller with an identity provider's token.")
        token = self._tokens.get(subject)
        if token and monotonic() < token.renew_at:
            return token.value
        request = self._requests.get(subject)
        if request is None or request.done():
            request = self._requests[subject] = asyncio.create_task(self._renewed(subject))
            request.add_done_callback(lambda task: task.cancelled() or task.exception())
        # A caller that gives up must not lose the others their token, or us a rotated one.
        return (await asyncio.shield(request)).value

    def discard(self, secrets: Collection[str]) -> bool:
        self._tokens = {key: one for key, one in self._tokens.items() if one.value not in secrets}
        return True

    async def _renewed(self, subject: str) -> _Token:
        try:
            async with asyncio.timeout(self._timeout), AsyncExitStack() as held:
                if (path := self._refresh.path) and os.access(_folder_of(path), os.W_OK):
                    # Workers take turns, since a rotating refresh token is good for one use.
                    await held.enter_async_context(AsyncFileLock(f"{path}.lock"))
                token = await self._requested(subject)
        except (TimeoutError, SendFailure, ConfigError) as error:
            reason = str(error) or "no answer in time"
            raise ToolError(f"No token from {public_form(self.url)}: {reason}.") from error
        finally:
            self._requests.pop(subject, None)
        if len(self._tokens) >= _MOST_TOKENS:
            del self._tokens[next(iter(self._tokens))]
        self._tokens[subject] = token
        return token

    async def _requested(self, subject: str) -> _Token:
        if not self.endpoint:
            found = (await self._answer(Request("GET", self.url, {}))).get("token_endpoint")
            if not origin_of(str(found)):
                raise SendFailure("the OpenID configuration names no token_endpoint")
            self.endpoint = str(found)
        login, client_secret, stored = self._login, self._client_secret.read(), self._refresh.read()
        refresh = self._rotated[1] if self._rotated[0] == stored else stored
        self.own_secrets = (client_secret, refresh)
        form = {**_grant(subject, refresh), "scope": login.scope, "audience": login.audience}
        headers = {"content-type": "application/x-www-form-urlencoded"}
        if client_secret and login.client_auth == "basic":
            pair = f"{quote_plus(login.client_id)}:{quote_plus(client_secret)}"
            headers["authorization"] = basic(pair)
        else:
            form |= {"client_id": login.client_id, "client_secret": client_secret}
        body = urlencode({key: value for key, value in form.items() if value}).encode()
        secrets = (*self.own_secrets, subject)
        answer = await self._answer(Request("POST", self.endpoint, headers, body, secrets=secrets))
        if refresh and answer.get("refresh_token") not in (None, "", refresh):
            self._keep(stored, str(answer["refresh_token"]))
        if not isinstance(answer.get("access_token"), str):
            raise SendFailure("its answer holds no access_token")
        life = _life(answer.get("expires_in"))
        return _Token(answer["access_token"], monotonic() + life - min(_EARLY_SECONDS, life / 4))

    async def _answer(self, request: Request) -> dict[str, Any]:
        response = Response(_ANSWER_SIZE)
        request.headers["accept"] = "application/json"
        await self._sender().send(request, response)
        try:
            answer = decode(response.body)
        except UNREADABLE:
            answer = None
        fields = answer if isinstance(answer, dict) else {}
        if response.status != 200 or not fields:
            words = " ".join(str(fields.get(key, "")) for key in ("error", "error_description"))
            said = clip(masked_text(words, request.secrets).strip(), 300)
            raise SendFailure(f"it answered {response.status} {said}".rstrip())
        return fields

    def _keep(self, stored: str, refresh: str) -> None:
        self._rotated = stored, refresh
        self.own_secrets += (refresh,)
        if not self._refresh.path:
            return
        path = os.path.realpath(self._refresh.path)
        try:
            with tempfile.NamedTemporaryFile("w", dir=_folder_of(path), delete=False) as file:
                file.write(refresh + "\n")
            os.replace(file.name, path)
        except OSError as error:
            log.error("the new refresh token is kept in memory only: %s: %s", path, error.strerror)


def _grant(subject: str, refresh: str) -> dict[str, str]:
    if subject:
        return {
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": subject,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }
    grant_type = "refresh_token" if refresh else "client_credentials"
    return {"grant_type": grant_type, "refresh_token": refresh}


def _life(expires_in: Any) -> float:
    try:
        return max(float(expires_in), 0)
    except TypeError, ValueError:
        return _ASSUMED_LIFE_SECONDS


def _folder_of(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))
