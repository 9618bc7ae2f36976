// Importing this keeps a test on loopback. Every client that Node has connects through `net.Socket`.

import assert from "node:assert/strict";
import net from "node:net";

for (const name of ["E2B_API_URL", "E2B_SANDBOX_URL"]) {
  assert(process.env[name]?.startsWith("http://127.0.0.1:"), `without ${name} the SDK would call E2B: run ./dev test`);
}
process.env.MASTRA_TELEMETRY_DISABLED = "1";

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (this: net.Socket, ...args: any[]) {
  const [first, second] = Array.isArray(args[0]) ? args[0] : args;
  const host = typeof first === "object" ? first.host : second;
  assert(host === "127.0.0.1", `tests talk only to 127.0.0.1, and something asked for ${host}`);
  return connect.apply(this, args as any);
} as typeof connect;
