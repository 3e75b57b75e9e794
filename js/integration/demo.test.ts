import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { blockWebSockets, shows, startBrowser } from "./browser.js";
import { Program } from "./program.js";

const demo = new Program("./cmd/eddy", "demo");
const newPage = startBrowser();

async function add(page: Page, text: string) {
  await page.getByLabel("Note").fill(text);
  await page.keyboard.press("Enter");
}

/** Adds, votes and removes from both pages, and leaves no note behind. */
async function seeEachOther(one: Page, other: Page) {
  const markup = "<img src=x onerror=alert(1)> 🌊";
  await Promise.all([one.goto(demo.url), other.goto(demo.url)]);
  await add(one, markup);
  await shows(other.locator(".text"), markup);
  await add(other, "second");
  await shows(one.locator(".text"), "second", markup);
  await one.getByTitle("Vote").last().click();
  await shows(other.locator(".text"), markup, "second");
  await shows(other.locator("#votes"), "1 vote");
  await other.getByLabel("Remove").first().click();
  await shows(one.locator(".text"), "second");
  await one.getByLabel("Remove").click();
  await shows(other.locator(".text"));
}

test("two tabs see each other's writes", async () => {
  await seeEachOther(await newPage(), await newPage());
});

test("a tab with no WebSocket falls back to server-sent events", async () => {
  const page = await newPage();
  await blockWebSockets(page);
  const stream = page.waitForResponse("**/api/sync");
  await seeEachOther(page, await newPage());
  expect((await stream).headers()["content-type"]).toContain("text/event-stream");
});

test("a refused note says why", async () => {
  const page = await newPage();
  await page.goto(demo.url);
  await add(page, "   ");
  expect(await page.getByRole("alert").filter({ hasText: /./ }).textContent()).toContain("1 to 140 characters");
});
