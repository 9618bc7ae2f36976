// What runs in a sandbox, through the official TypeScript SDK. ../test_typescript.py runs these, and says where.

import assert from "node:assert/strict";
import { devNull } from "node:os";
import { test } from "node:test";
import { CodeSandbox, ConflictError, NotFoundError, Sandbox, Volume } from "@lizard-build/sdk";
import { create, curl, projectId, run, SERVE } from "./support.ts";

const BOOT_ID = "cat /proc/sys/kernel/random/boot_id";

test("a command runs with its variables, user and directory", async (t) => {
  const sandbox = await create(t, { envs: { A: "from create" } });
  const script = 'echo "$A, $B, $(id -un), $PWD"; echo é >&2; exit 3';
  const result = await sandbox.process.exec(script, { envs: { B: "b" }, user: "user", workdir: "/tmp" });
  assert.deepEqual([result.stdout, result.stderr, result.exitCode], ["from create, b, user, /tmp\n", "é\n", 3]);
  assert.equal((await sandbox.process.exec(["printf", "[%s]", "a b", "$A"])).stdout, "[a b][$A]");
});

test("output is streamed and a process is listed and signalled", async (t) => {
  const sandbox = await create(t);
  const script = "trap 'echo bye; exit 7' USR1; echo 'a\u2028🦎'; while :; do sleep 1 & wait; done";
  const [pid, line] = [Promise.withResolvers<number>(), Promise.withResolvers<string>()];
  const call = sandbox.process.exec(script, { onPid: pid.resolve, onStdout: line.resolve });
  assert.equal((await line.promise).trimEnd(), "a\u2028🦎");
  const listed = (await sandbox.process.list()).map((row) => [row.pid, row.cmd]);
  assert.deepEqual(listed, [[await pid.promise, ["/bin/sh", "-c", script]]]);
  await sandbox.process.kill(await pid.promise, "SIGUSR1");
  const result = await call;
  assert.deepEqual([result.stdout, result.exitCode], ["a\u2028🦎\nbye", 7]);
});

test("a detached process outlives its command", async (t) => {
  const sandbox = await create(t);
  await run(sandbox, "mkfifo in out; setsid sh -c 'read word <in; echo $word >out' >/dev/null 2>&1 &");
  assert.equal(await run(sandbox, "echo alive >in; cat out"), "alive\n");
});

test("files are written, read, listed, moved and removed", async (t) => {
  const { fs } = await create(t);
  const bytes = Uint8Array.from({ length: 256 }, (_, index) => index);
  await fs.write("/app/a b/é.bin", bytes);
  await fs.write("/app/text", "two\nlines");
  await fs.makeDir("/app/empty");
  assert.deepEqual(await fs.readBytes("/app/a b/é.bin"), bytes);
  const listed = (await fs.list("/app")).map((entry) => `${entry.name}: ${entry.type}`);
  assert.deepEqual(listed, ["a b: dir", "empty: dir", "text: file"]);

  await fs.move("/app/text", "/workspace/new/text");
  assert.equal(await fs.read("/workspace/new/text"), "two\nlines");
  assert.equal((await fs.stat("/workspace/new/text")).size, 9);
  await fs.remove("/app");
  await assert.rejects(fs.read("/app/a b/é.bin"), NotFoundError);
});

test("a pause keeps files and ends processes", async (t) => {
  const sandbox = await create(t);
  const boot = await run(sandbox, `echo kept >/tmp/a; setsid sleep 1000 >/dev/null 2>&1 & ${BOOT_ID}`);
  await sandbox.pause();
  await sandbox.waitForStatus("paused");
  await assert.rejects(sandbox.fs.read("/tmp/a"), ConflictError);
  await sandbox.resume();
  await sandbox.waitForStatus("running");
  assert.equal(await sandbox.fs.read("/tmp/a"), "kept\n");
  assert.doesNotMatch(await run(sandbox, "cat /proc/[0-9]*/cmdline"), /sleep/);
  assert.notEqual(await run(sandbox, BOOT_ID), boot);
});

test("a snapshot outlives its source and a copy outlives the snapshot", async (t) => {
  const source = await create(t);
  await source.fs.write("/opt/a", "prepared");
  const snapshot = await Sandbox.waitForSnapshot((await source.snapshot("deps")).id);
  await source.kill();
  assert.deepEqual((await Sandbox.snapshots(projectId)).map((row) => row.name), ["deps"]);
  const copy = await Sandbox.restore(snapshot.id);
  t.after(() => copy.kill());
  await Sandbox.deleteSnapshot(snapshot.id);
  assert.equal(await copy.fs.read("/opt/a"), "prepared");
});

test("forks have their source's files and variables and outlive it", async (t) => {
  const source = await create(t, { envs: { A: "inherited" } });
  await source.fs.write("/opt/a", "prepared");
  const forks = await source.fork({ count: 2 });
  await source.kill();
  assert.deepEqual(forks.map((fork) => fork.error), [undefined, undefined]);
  for (const { sandbox } of forks) {
    assert.equal(await run(sandbox!, "cat /opt/a; echo , $A; echo own >/opt/a"), "prepared, inherited\n");
    assert.equal(await sandbox!.kill(), true);
  }
});

test("a volume carries data to the next sandbox", async (t) => {
  const volume = await Volume.create(projectId, "data");
  const first = await create(t, { volumeName: "data" });
  await run(first, "echo result >/workspace/a");
  await first.kill();
  const second = await create(t, { volumeName: "data" });
  assert.equal(await second.fs.read("/workspace/a"), "result\n");
  await second.kill();
  await volume.delete(projectId);
});

test("curl opens an exposed port with its token", async (t) => {
  const sandbox = await create(t);
  await run(sandbox, SERVE);
  const { url, accessToken } = await sandbox.exposePort(3000);
  const { origin } = new URL(url);
  assert.equal(curl("--location", "--cookie", devNull, url), "hello\n200");
  assert.equal(curl("--header", `X-Lizard-Access-Token: ${accessToken}`, origin), "hello\n200");
  assert.match(curl(origin), /401$/);
  await sandbox.unexpose(3000);
  assert.match(curl(url), /403$/);
});

test("a desktop has URLs that survive a stop", async (t) => {
  const { desktop } = await create(t, {}, "desktop");
  const started = await desktop.start({ width: 1920, height: 1080 });
  assert.deepEqual([started.running, started.width, started.height], [true, 1920, 1080]);
  assert.match(started.url!, /password=/);
  await desktop.stop();
  assert.deepEqual(await desktop.info(), { ...started, running: false });
});

test("runCode keeps state between calls", async (t) => {
  const sandbox = await CodeSandbox.create({ projectId });
  t.after(() => sandbox.kill());
  assert((await sandbox.runCode("answer = 41")).success);
  assert.equal((await sandbox.runCode("answer += 1; print(answer)")).stdout, "42\n");
  const apart = await sandbox.runCode("answer", { context: await sandbox.createContext() });
  assert.equal(apart.error?.name, "NameError");
});
