// E2B's TypeScript SDKs.

import "./offline.ts";

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, test } from "node:test";
import { Sandbox as CodeSandbox } from "@e2b/code-interpreter";
import * as e2b from "e2b";

const { Sandbox } = e2b;
const sandbox = await Sandbox.create({ timeoutMs: 1_800_000, envs: { WORD: "sesame" } });
after(() => sandbox.kill());

test("no other host can be reached", async () => {
  await assert.rejects(fetch("https://other.invalid"), (error: any) => /only to 127/.test(error.cause.message));
});

test("a sandbox is listed, paused, resumed, copied and killed", async () => {
  const metadata = { "a key": "a=b&c %41+é" };
  const own = await Sandbox.create({ metadata });
  await own.files.write("file", "kept");
  await own.setTimeout(900_000);
  assert((await own.getInfo()).endAt.getTime() > Date.now() + 600_000);
  const { snapshotId } = await own.createSnapshot();
  await assert.rejects(own.pause({ mode: "full" }), /filesystem/);
  assert(await own.pause());
  assert(!(await own.isRunning()));
  const listed = await Sandbox.list({ query: { metadata, state: ["paused"] } }).nextItems();
  assert.deepEqual(listed.map((info) => info.sandboxId), [own.sandboxId]);

  for (const again of [await Sandbox.connect(own.sandboxId), await Sandbox.create(snapshotId)]) {
    assert.equal(await again.files.read("file"), "kept");
    await again.kill();
  }
  assert(await Sandbox.deleteSnapshot(snapshotId));
  await assert.rejects(own.getInfo(), e2b.SandboxNotFoundError);
  await assert.rejects(own.commands.run("true"), e2b.TimeoutError);
  await assert.rejects(own.files.exists("file"), e2b.TimeoutError);
});

test("commands have output, input, exit codes and timeouts", async () => {
  assert.equal((await sandbox.commands.run("printf %s $WORD$(whoami)", { user: "root" })).stdout, "sesameroot");
  await assert.rejects(sandbox.commands.run("echo oh >&2; exit 3"), (error: any) => error.exitCode === 3);
  await assert.rejects(sandbox.commands.run("sleep 600", { timeoutMs: 2000 }), e2b.TimeoutError);
  await assert.rejects(sandbox.commands.run("true", { cwd: "/absent" }), e2b.InvalidArgumentError);

  const first = await sandbox.commands.run("cat", { background: true, stdin: true });
  await first.disconnect();
  assert((await sandbox.commands.list()).some((process) => process.pid === first.pid));
  const again = await sandbox.commands.connect(first.pid);
  await sandbox.commands.sendStdin(first.pid, "é");
  await sandbox.commands.closeStdin(first.pid);
  assert.equal((await again.wait()).stdout, "é");
  assert(!(await sandbox.commands.kill(first.pid)));
});

test("a terminal has its size", async () => {
  let screen = "";
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData: (data) => void (screen += Buffer.from(data)) });
  await sandbox.pty.resize(terminal.pid, { cols: 100, rows: 30 });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(screen, /30 100/);
});

test("files keep their bytes, and are listed and watched", async () => {
  const bytes = randomBytes(1 << 20);
  await sandbox.files.write([{ path: 'tree/"é" a', data: new Blob([bytes]) }, { path: "tree/empty", data: "" }]);
  assert(bytes.equals(await sandbox.files.read('tree/"é" a', { format: "bytes" })));
  assert.equal(await sandbox.files.read("tree/empty"), "");
  assert.deepEqual((await sandbox.files.list("tree")).map((entry) => entry.size), [1 << 20, 0]);
  await assert.rejects(sandbox.files.read("absent"), e2b.FileNotFoundError);
  assert(!(await sandbox.files.makeDir("tree")));

  const { promise, resolve } = Promise.withResolvers<e2b.FilesystemEvent>();
  const watch = await sandbox.files.watchDir("tree", resolve);
  await sandbox.files.write("tree/new", "zipped", { gzip: true });
  assert.equal((await promise).name, "new");
  await watch.stop();
  assert.equal(await (await fetch(await sandbox.downloadUrl("tree/new"))).text(), "zipped");
});

test("code keeps its variables, and has errors and charts", async (t) => {
  const own = await CodeSandbox.create();
  t.after(() => own.kill());
  const context = await own.createCodeContext();
  await own.runCode("x = 6", { context });
  const execution = await own.runCode("print('é'); x * 7", { context });
  assert.deepEqual([execution.text, execution.logs.stdout], ["42", ["é\n"]]);
  assert.equal((await own.runCode("y", { context })).error?.name, "NameError");
  const [figure] = (await own.runCode("import matplotlib.pyplot as plt; plt.bar(['a'], [1]); plt.show()", { context })).results;
  assert(figure.png && figure.chart?.type === "bar");
  await own.removeCodeContext(context);
  await assert.rejects(own.runCode("1", { context }), e2b.NotFoundError);
});
