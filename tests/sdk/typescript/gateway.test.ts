// Lifecycles and refusals through the gateway, with the official TypeScript SDK.

import assert from "node:assert/strict";
import { test } from "node:test";
import * as sdk from "@lizard-build/sdk";
import { create, projectId } from "./support.ts";

const { Sandbox, Volume } = sdk;

async function steer(method: string, route: string, body: object): Promise<void> {
  const headers = { "X-API-Key": process.env.TEST_EMULATOR_KEY! };
  const url = `${process.env.TEST_EMULATOR_URL}/_emulator/${route}`;
  const reply = await fetch(url, { method, headers, body: JSON.stringify(body) });
  assert(reply.ok, await reply.text());
}

/** Exactly this class: every other is a LizardError too. */
async function refused(call: Promise<unknown>, type: Function, words: RegExp, code?: string): Promise<void> {
  await assert.rejects(call, (error: sdk.LizardError) => {
    assert.match(error.message, words);
    assert.deepEqual([error.constructor, error.code], [type, code]);
    return true;
  });
}

test("a sandbox is created, read, listed, extended and killed", async (t) => {
  const sandbox = await create(t, { size: "small", metadata: { team: "search" } }, "interpreter");
  const info = await (await Sandbox.connect(sandbox.sandboxId)).getInfo();
  const expected = ["running", "interpreter", "small", { team: "search" }];
  assert.deepEqual([info.status, info.template, info.size, info.metadata], expected);
  assert.deepEqual((await Sandbox.list()).map((row) => row.sandboxId), [sandbox.sandboxId]);

  // The gateway counts in whole seconds.
  const before = Date.now() - 2000;
  await sandbox.setTimeout(3_600_000);
  const moment = new Date((await sandbox.getInfo()).endAt).getTime() - 3_600_000;
  assert(before <= moment && moment <= Date.now() + 2000, `${before}, ${moment}`);

  assert.deepEqual([await sandbox.kill(), await sandbox.kill(), await Sandbox.list()], [true, false, []]);
});

test("a volume is created, found, grown and deleted", async () => {
  const volume = await Volume.create(projectId, "data", { sizeGb: 2 });
  assert.equal((await Volume.getOrCreate(projectId, "data", { sizeGb: 9 })).volumeId, volume.volumeId);
  await refused(Volume.create(projectId, "data"), sdk.ConflictError, /already exists/);
  await refused(Volume.resize(projectId, "data", 1), sdk.LizardError, /grow/, "volume_shrink_unsupported");
  await Volume.resize(projectId, "data", 3);
  assert.deepEqual((await Volume.list(projectId)).map((row) => [row.name, row.sizeGb]), [["data", 3]]);
  await volume.delete(projectId);
  assert.deepEqual(await Volume.list(projectId), []);
});

test("each refusal has its class", async (t) => {
  const listWith = (apiKey?: string) => Sandbox.list({ apiKey, apiUrl: process.env.TEST_GATEWAY_URL });
  await refused(listWith("liz_not_a_token"), sdk.AuthenticationError, /token/);
  await refused(listWith(process.env.TEST_POWERLESS_TOKEN), sdk.AuthenticationError, /list/);
  await refused(Sandbox.connect("absent"), sdk.NotFoundError, /no sandbox absent/);
  await refused(create(t, { size: "nano" }, "interpreter"), sdk.LizardError, /nano/, "SANDBOX_SIZE_NOT_ALLOWED");

  await steer("PATCH", "settings", { plan: "pro" });
  const sandbox = await create(t, { size: "big" });
  await refused(sandbox.fork({ count: 101 }), sdk.LizardError, /count/);
  const reply = { status: 504, body: JSON.stringify({ error: "too slow" }) };
  await steer("POST", "faults", { action: { reply }, operations: ["Exec"] });
  await refused(sandbox.process.exec("true"), sdk.TimeoutError, /too slow/);
  await sandbox.pause();
  await refused(sandbox.process.exec("true"), sdk.ConflictError, /paused/);
  await Promise.all([create(t, { size: "big" }), create(t, { size: "big" })]);
  await refused(sandbox.resume(), sdk.LimitExceededError, /40 vCPU/, "SANDBOX_LIMIT_REACHED");
});

test("an unpaid account is sent to the right page", async (t) => {
  await steer("PATCH", "settings", { paymentRequired: "past_due" });
  await assert.rejects(create(t), (error: sdk.PaymentRequiredError) => {
    const expected = [sdk.PaymentRequiredError, "UNPAID_INVOICE", "https://lizard.example/billing/invoice"];
    assert.deepEqual([error.constructor, error.code, error.url], expected);
    return true;
  });
});
