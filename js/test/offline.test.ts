import "fake-indexeddb/auto";
import { expect, test } from "vitest";
import type { EddyClient } from "../src/index.js";
import { indexedDbStorage } from "../src/offline/index.js";
import { bodies, pass, reconnect, send, signedIn, start, watchList } from "./fixture.js";
import { until } from "./until.js";

function startWithTabs(keepResults = 0) {
  const { server, connect } = start();
  const name = crypto.randomUUID();
  const storage = () => indexedDbStorage(name, { keepResults });
  const openTab = (subject = "ann") => connect({ storage: storage(), auth: signedIn(subject) });
  return { server, storage, openTab };
}

const reaches = (client: EddyClient, status: string, pendingWrites: number) =>
  until(client.connection, (state) => state.status === status && state.pendingWrites === pendingWrites);

/** Writes, and closes the tab before any answer. */
async function writeAndLeave(tab: EddyClient, ...texts: string[]) {
  const calls = texts.map((text) => expect(send(tab, text)).rejects.toMatchObject({ code: "CLOSED" }));
  await pass();
  tab.close();
  await Promise.all(calls);
}

test("writes survive a reload, and two tabs deliver them once and in order", async () => {
  const { server, storage, openTab } = startWithTabs();
  server.reachable = false;
  const first = openTab();
  await reaches(first, "offline", 0);
  await writeAndLeave(first, "one", "two");
  server.reachable = true;
  const [second, third] = [openTab(), openTab()];
  await Promise.all([send(second, "three"), reaches(third, "online", 0)]);
  expect(bodies(server.rows)).toEqual(["one", "two", "three"]);
  expect(await storage().loadWrites("ann")).toEqual([]);
});

test("a write that was applied but never answered is shown once after a reload", async () => {
  const { server, openTab } = startWithTabs();
  const first = openTab();
  await reaches(first, "online", 0);
  await pass();
  server.flowing = false;
  const { peer } = server;
  await writeAndLeave(first, "one");
  peer.handle();
  expect(bodies(server.rows)).toEqual(["one"]);
  server.flowing = true;
  const { store, frames } = watchList(openTab());
  await until(store, (state) => state.status === "ready");
  await pass();
  expect(frames).toEqual([["one"]]);
});

test("stored writes wait for their own user", async () => {
  const { server, openTab } = startWithTabs();
  server.reachable = false;
  const first = openTab();
  await reaches(first, "offline", 0);
  await writeAndLeave(first, "ann's");
  server.reachable = true;
  const tab = openTab("bob");
  await send(tab, "bob's");
  expect(server.writers).toEqual(["bob"]);
  tab.setAuth(signedIn("ann"));
  await reaches(tab, "online", 0);
  expect(server.writers).toEqual(["bob", "ann"]);
});

test("a start with no network shows the last results under the stored writes", async () => {
  const { server, openTab } = startWithTabs(10);
  server.insert("old");
  const first = openTab();
  await until(watchList(first).store, (state) => state.status === "ready");
  server.reachable = false;
  server.dropAll();
  await reconnect();
  await writeAndLeave(first, "new");
  const { store, frames } = watchList(openTab());
  await until(store, (state) => state.status === "ready");
  expect(frames).toEqual([["old", "new"]]);
});

test("kept results are bounded, apart for each user, and cleared on request", async () => {
  const storage = startWithTabs(2).storage();
  for (const [subject, key] of [
    ["ann", "a"],
    ["ann", "b"],
    [null, "b"],
  ] as const) {
    await Promise.all([storage.saveResult(subject, key, `${subject} ${key}`), pass(1_000)]);
  }
  expect(await storage.loadResult("ann", "a")).toBeUndefined();
  expect(await storage.loadResult("ann", "b")).toBe("ann b");
  await storage.clearResults("ann");
  expect(await storage.loadResult("ann", "b")).toBeUndefined();
  expect(await storage.loadResult(null, "b")).toBe("null b");
});
