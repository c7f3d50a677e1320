// Holds one conversation with the server, and prints what it saw as JSON.
// usage: node client.js MODE URL | node client.js MODE COMMAND ARGUMENT...
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, target, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  args.length
    ? new StdioClientTransport({ command: target, args })
    : new StreamableHTTPClientTransport(new URL(target)),
);

const call = (given) => client.callTool({ name: "getInstructions", arguments: given });
const { tools } = await client.listTools();

const pages = [];
for (let next = { activities: ["study"] }; next; ) {
  const { text } = (await call(next)).content[0];
  pages.push(text);
  next = JSON.parse(text.match(/\nmore: (.*)\n$/)?.[1] ?? "null");
}
const conversation = pages[0].match(/^conversation: (.*)$/m)[1];
const { resources } = await client.listResources();

console.log(
  JSON.stringify({
    revision: client.getNegotiatedProtocolVersion(),
    activities: tools[0].inputSchema.properties.activities.items.enum,
    pages,
    repeat: (await call({ activities: ["study"], conversation })).content[0].text,
    wrong: await call({ activities: ["rest"] }),
    prompt: (await client.getPrompt({ name: "fix" })).messages[0].content.text,
    resource: (await client.readResource({ uri: resources[0].uri })).contents[0].text,
  }),
);
await client.close();
