// Mastra's sandbox for E2B, in the workspace of an agent with a scripted model.

import "./offline.ts";

import assert from "node:assert/strict";
import { test } from "node:test";
import { Agent } from "@mastra/core/agent";
import { Workspace } from "@mastra/core/workspace";
import { E2BSandbox } from "@mastra/e2b";
import { Sandbox } from "e2b";

function scripted(...steps: any[]): any {
  const usage = { inputTokens: 1, outputTokens: 1, totalTokens: 2 };
  const doGenerate = async () => {
    const step = steps.shift();
    return { content: [step], finishReason: step.type === "text" ? "stop" : "tool-calls", usage, warnings: [] };
  };
  return { specificationVersion: "v2", provider: "scripted", modelId: "scripted", supportedUrls: {}, doGenerate };
}

test("an agent runs a command, and its sandbox is found again after a stop", async () => {
  const input = JSON.stringify({ command: "echo $((6 * 7))th | tee answer" });
  const model = scripted(
    { type: "tool-call", toolCallId: "1", toolName: "mastra_workspace_execute_command", input },
    { type: "text", text: "done" },
  );
  const first = new E2BSandbox({ id: "project" });
  const workspace = new Workspace({ sandbox: first });
  const agent = new Agent({ id: "worker", name: "worker", instructions: "Work.", model, workspace });
  assert.match(JSON.stringify((await agent.generate("Multiply.")).toolResults), /42th/);
  await first.stop();

  const second = new E2BSandbox({ id: "project" });
  const process = await second.processes!.spawn("read name; cat $name");
  await process.sendStdin("answer\n");
  assert.equal((await process.wait()).stdout, "42th\n");
  await second.destroy();
  assert.deepEqual(await Sandbox.list({ query: { metadata: { "mastra-sandbox-id": "project" } } }).nextItems(), []);
});
