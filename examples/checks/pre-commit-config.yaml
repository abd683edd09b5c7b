# For .pre-commit-config.yaml, with openapi-mcp installed in the project's environment.
repos:
  - repo: local
    hooks:
      - id: api-contract
        name: The API breaks no agent
        entry: openapi-mcp check openapi.yaml --against git:HEAD
        language: system
        files: ^openapi\.yaml$
        pass_filenames: false
