import os
from contextlib import AsyncExitStack

import httpx
import pytest
from hypothesis import HealthCheck, settings

from openapi_mcp import Server
from tests.identity_provider import IdentityProvider
from tests.support import Api

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for name in list(os.environ):
    if name.startswith("OPENAPI_MCP_") and not name.startswith("OPENAPI_MCP_TEST_"):
        del os.environ[name]
os.environ["no_proxy"] = os.environ["NO_PROXY"] = "127.0.0.1,localhost"


@pytest.fixture
def api():
    with Api() as running:
        yield running


@pytest.fixture
async def make(api):
    """Makes servers that call `api` through the default sender."""
    async with AsyncExitStack() as stack:

        def server(spec, **options):
            made = Server.from_openapi(spec, **{"base_url": api.url, **options})
            stack.push_async_callback(made.aclose)
            return made

        yield server


@pytest.fixture(params=["aiohttp", "httpx"])
async def either(request, make):
    """The same, once for each sender."""
    async with httpx.AsyncClient() as client:
        own = {"client": client} if request.param == "httpx" else {}
        yield lambda spec, **options: make(spec, **own, **options)


@pytest.fixture
def provider():
    running = IdentityProvider()
    yield running
    running.close()
