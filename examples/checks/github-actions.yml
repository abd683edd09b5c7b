# Set the repository variable OPENAPI_MCP_GIT_URL to where you keep openapi-mcp.
name: API contract
on: pull_request
jobs:
  contract:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install "git+$SOURCE"
        env:
          SOURCE: ${{ vars.OPENAPI_MCP_GIT_URL }}
      - run: openapi-mcp check openapi.yaml --format github
      - run: openapi-mcp check openapi.yaml --against "git:origin/$GITHUB_BASE_REF" --format github
