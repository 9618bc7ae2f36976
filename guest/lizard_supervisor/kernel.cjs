// The kernel for JavaScript and TypeScript. contexts.py has the protocol.
"use strict";

const fs = require("node:fs");
const { Session } = require("node:inspector/promises");
const modules = require("node:module");
const readline = require("node:readline");
const util = require("node:util");

const [language, runs, events] = process.argv.splice(2);
const session = new Session();
const HANDOVER = Symbol.for("lizard.value");

function send(event) {
  fs.writeFileSync(Number(events), `${JSON.stringify(event)}\n`);
}

function sendException(error) {
  const { name = "Error", message = util.inspect(error), stack = "" } = error instanceof Error ? error : {};
  send({ type: "exception", name: String(name), value: String(message), traceback: String(stack) });
}

/** The value behind the inspector's description of it. */
async function valueOf({ value, unserializableValue, objectId }) {
  const { result: global } = await session.post("Runtime.evaluate", { expression: "globalThis" });
  await session.post("Runtime.callFunctionOn", {
    objectId: global.objectId,
    functionDeclaration: `function (value) { this[Symbol.for("${HANDOVER.description}")] = value; }`,
    arguments: [{ value, unserializableValue, objectId }],
  });
  return globalThis[HANDOVER];
}

/** The inspector's console mode allows `await` at the top, and a second `const` of one name. */
async function evaluate(code) {
  if (language === "typescript" && !modules.stripTypeScriptTypes) {
    throw new Error(`TypeScript needs Node.js 22.13 or later, and this sandbox has ${process.version}: send JavaScript`);
  }
  const expression = language === "typescript" ? modules.stripTypeScriptTypes(code, { mode: "transform" }) : code;
  const options = { expression, replMode: true, awaitPromise: true, objectGroup: "run" };
  const { result, exceptionDetails } = await session.post("Runtime.evaluate", options);
  const value = await valueOf(exceptionDetails?.exception ?? result);
  await session.post("Runtime.releaseObjectGroup", { objectGroup: "run" });
  if (exceptionDetails) throw value;
  return value;
}

async function run({ code, variables }) {
  const before = { ...process.env };
  Object.assign(process.env, variables);
  try {
    const value = await evaluate(code);
    if (value !== undefined) {
      send({ type: "result", is_main: true, formats: { text: typeof value === "string" ? value : util.inspect(value) } });
    }
  } catch (error) {
    sendException(error);
  }
  for (const name of Object.keys(variables)) {
    if (name in before) process.env[name] = before[name];
    else delete process.env[name];
  }
  send({ type: "done" });
}

async function serve() {
  session.connect();
  globalThis.require = modules.createRequire(`${process.cwd()}/`);
  process.on("uncaughtException", (error) => console.error(error));
  // What a run has printed has to be in the pipe by the time that it is done.
  for (const output of [process.stdout, process.stderr]) output._handle?.setBlocking(true);
  for await (const line of readline.createInterface({ input: fs.createReadStream("", { fd: Number(runs) }) })) {
    await run(JSON.parse(line));
  }
}

serve();
