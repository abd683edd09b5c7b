# The tests do not build this file: they have no container engine.
# From the repository's root: docker build -f examples/deploy/Dockerfile -t openapi-mcp .
FROM python:3.15-slim
WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY openapi_mcp openapi_mcp
RUN pip install --no-cache-dir ".[redis]"
COPY specs specs
COPY examples/deploy/openapi-mcp.toml examples/deploy/
USER nobody
EXPOSE 8000
ENTRYPOINT ["openapi-mcp", "serve", "--config", "examples/deploy/openapi-mcp.toml", "--host", "0.0.0.0"]
