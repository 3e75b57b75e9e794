import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Locator, Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { shows, startBrowser } from "./browser.js";
import { Program } from "./program.js";

const server = new Program("./server/admin/testdata/app");
const newPage = startBrowser();
const markup = "<img src=x onerror=alert(1)>";

const token = () => readFileSync(join(server.directory, "data", "admin.token"), "utf8").trim();

async function call(path: string, args: object): Promise<unknown> {
  const response = await fetch(`${server.url}/api/run`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ path, args }),
  });
  return ((await response.json()) as { value: unknown }).value;
}

/** Subscribes until the test ends, and returns once the first result has come. */
async function subscribe(path: string, args: object) {
  const response = await fetch(`${server.url}/api/watch?${new URLSearchParams({ path, args: JSON.stringify(args) })}`);
  const reader = response.body?.getReader();
  onTestFinished(() => reader?.cancel());
  await reader?.read();
}

async function open(tab: string): Promise<Page> {
  const page = await newPage();
  await page.goto(`${server.url}/api/admin/#token=${token()}`);
  await page.getByRole("link", { name: tab }).click();
  return page;
}

const holds = (locator: Locator, text: string) => locator.filter({ hasText: text }).first().waitFor();

/** Checks that no stored text became an element, and keeps a picture if $SCREENSHOTS names a folder. */
async function look(page: Page, name: string) {
  expect(await page.locator("main img").count()).toBe(0);
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `inspector-${name}.png`) });
}

test("it shows nothing without the token", async () => {
  const page = await newPage();
  await page.goto(`${server.url}/api/admin`);
  await page.getByLabel("Admin token").fill("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "The server does not take that token.");
  expect(await page.locator("main").isVisible()).toBe(false);
  await look(page, "gate");
  await page.getByLabel("Admin token").fill(token());
  await page.keyboard.press("Enter");
  await shows(page.getByRole("status"), "live");
});

test("a subscription shows what it reads and what woke it", async () => {
  const page = await open("Subscriptions");
  expect(page.url()).not.toContain(token());
  await subscribe("notes:count", { room: markup });
  await subscribe("notes:top", { room: markup });
  await subscribe("notes:letters", {});
  const id = await call("notes:add", { room: markup, text: "hello", votes: 0 });
  const row = (name: string) => page.locator("#subscription-list .pick", { hasText: name });
  await holds(row("notes:count"), "insert into notes");
  for (let i = 0; i < 19; i++) await call("notes:vote", { id });
  await holds(row("notes:count"), "95%");
  await holds(row("notes:top"), "update of votes in notes");
  await holds(row("notes:letters"), "re-run");

  await row("notes:top").click();
  await holds(page.locator(".details"), `room = "${markup}"`);
  await holds(page.locator(".hint"), "an index on (room, votes)");
  await row("notes:letters").click();
  await look(page, "subscriptions");
  await page.getByLabel("Search subscriptions").fill("count");
  await shows(page.locator(".fold"), "notes:count");
});

test("the runner runs and explains", async () => {
  const page = await open("Functions");
  await page.getByRole("button", { name: "notes:refuse" }).click();
  expect(JSON.parse(await page.getByLabel("Arguments").inputValue())).toEqual({ room: "" });
  await page.getByLabel("Arguments").fill(JSON.stringify({ room: markup }));
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await shows(page.locator("#outcome"), `no notes in ${markup} (CLOSED)`);
  await page.getByRole("button", { name: "notes:count" }).click();
  await page.getByRole("button", { name: "Run", exact: true }).click();
  await shows(page.locator("#outcome"), "0");
  await page.getByRole("button", { name: "notes:top" }).click();
  await page.getByRole("button", { name: "Explain" }).click();
  await holds(page.locator("#outcome"), "0 rows scanned");
  await look(page, "functions");
});

test("tables, jobs and the log follow writes, and a restart", async () => {
  const page = await open("Tables");
  const id = await call("notes:add", { room: "oldest", text: markup, votes: 0 });
  await holds(page.locator("#rows td"), markup);
  await look(page, "tables");
  await Promise.all(Array.from({ length: 50 }, () => call("notes:add", { room: "newer", text: "", votes: 0 })));
  await shows(page.locator("#rows td", { hasText: "oldest" }));
  await page.getByRole("button", { name: "Older" }).click();
  await holds(page.locator("#rows td"), "oldest");

  await page.getByRole("link", { name: "Jobs" }).click();
  await call("notes:voteLater", { id });
  await holds(page.locator("#job-list tr", { hasText: "notes:vote" }), "in 1 h");
  await shows(page.locator(".tile", { hasText: "Subscriptions" }).locator("strong"), "0"); // not the scheduler's own

  await page.emulateMedia({ colorScheme: "dark" });
  await page.getByRole("link", { name: "Log" }).click();
  await call("notes:refuse", { room: `${markup}!` });
  await holds(page.locator("#entries td"), `no notes in ${markup}!`);
  await look(page, "log");

  await server.kill();
  await shows(page.getByRole("status"), "reconnecting");
  await server.start();
  await shows(page.getByRole("status"), "live");
});
