import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const requestInit = { headers: { Authorization: `Bearer ${process.env.MCP_TOKEN}` } };
const client = new Client({ name: "example", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.env.MCP_URL), { requestInit }));
console.log((await client.listTools()).tools.map((tool) => tool.name));
console.log((await client.callTool({ name: "listPets", arguments: { limit: 1 } })).content);
await client.close();
