inspect() {
    npx --no-install @modelcontextprotocol/inspector --cli "$MCP_URL" --transport http \
        --header "Authorization: Bearer $MCP_TOKEN" "$@"
}
inspect --method tools/list && inspect --method tools/call --tool-name listPets --tool-arg limit=1
