// Drives examples/board in Chromium. Its front end must be built: `npm run build`.

import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { api } from "../../examples/board/web/src/api.gen.js";
import { EddyClient, type Id, mintId } from "../src/index.js";
import { blockWebSockets, shows, startBrowser } from "./browser.js";
import { Program } from "./program.js";

const server = new Program("./examples/board");
const newPage = startBrowser();

const DOING = ["New onboarding flow", "Usage-based billing", "Keyboard shortcuts"] as const;
const [ONBOARDING, BILLING, SHORTCUTS] = DOING;

const column = (page: Page, name = "In progress") => page.getByRole("region", { name, exact: true });
const doing = (page: Page) => column(page).locator(".title");
const card = (page: Page, title: string) => page.locator(".card", { hasText: title });
const activity = (page: Page) => page.getByRole("region", { name: "Activity" }).locator("p");
const status = (page: Page) => page.getByRole("status");

async function enter(scope: Pick<Page, "getByLabel">, label: string, text: string) {
  await scope.getByLabel(label, { exact: true }).fill(text);
  await scope.getByLabel(label, { exact: true }).press("Enter");
}

async function inDialog(page: Page, title: string, edit: () => Promise<void>) {
  await card(page, title).click();
  await edit();
  await page.getByLabel("Close").click();
}

const rename = (page: Page, from: string, to: string) => inDialog(page, from, () => page.getByLabel("Title").fill(to));
const comment = (page: Page, title: string, body: string) =>
  inDialog(page, title, () => enter(page, "Write a comment", body));

async function signUp(page: Page, name: string) {
  await page.goto(server.url);
  await page.getByText("I am new here").click();
  await page.getByLabel("Username").fill(name);
  await enter(page, "Password", "correct horse");
  await shows(doing(page), ...DOING);
}

let teams = 0;

/** Returns the pages of two new users, each in its own browser context, on the first one's board. */
async function team(prepare?: (owner: Page) => Promise<void>, names = [`owner${++teams}`, `guest${teams}`]) {
  const [owner, guest] = [await newPage(), await newPage()];
  const [ownerName = "", guestName = ""] = names;
  await prepare?.(owner);
  await Promise.all([signUp(owner, ownerName), signUp(guest, guestName)]);
  await enter(owner, "Add by username", guestName);
  await guest.getByRole("link").nth(1).click();
  await shows(guest.locator(".members b"), ownerName, guestName);
  await shows(status(owner), "Live");
  return { owner, guest, ownerName, guestName };
}

/** Records the column's titles after every change to the page, which is at least every frame. */
async function record(page: Page) {
  const states = await page.evaluateHandle(() => {
    const states: string[][] = [];
    const note = () => {
      const titles = [...document.querySelectorAll(".doing .title")].map((title) => title.textContent);
      if (JSON.stringify(titles) !== JSON.stringify(states.at(-1))) states.push(titles);
    };
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    note();
    return states;
  });
  return () => states.jsonValue();
}

/** Stands between a page and the server, and can hold back what the page sends. */
function gate() {
  let held: (() => void)[] | undefined;
  return {
    async install(page: Page) {
      await page.routeWebSocket("**/api/sync", (socket) => {
        const far = socket.connectToServer();
        socket.onMessage((message) => (held ? held.push(() => far.send(message)) : far.send(message)));
      });
    },
    shut() {
      held = [];
    },
    open() {
      for (const send of held ?? []) send();
      held = undefined;
    },
  };
}

test("one member's edits are live for another", async () => {
  const { owner, guest } = await team(undefined, ["product", "engineering"]);
  await rename(owner, BILLING, "Billing by <b>usage</b>");
  await shows(doing(guest), ONBOARDING, "Billing by <b>usage</b>", SHORTCUTS);
  await rename(guest, "Billing by", BILLING);
  await shows(doing(owner), ...DOING);

  await card(guest, SHORTCUTS).dragTo(card(guest, ONBOARDING), { targetPosition: { x: 20, y: 5 } });
  await shows(doing(owner), SHORTCUTS, ONBOARDING, BILLING);

  await inDialog(owner, SHORTCUTS, () => owner.getByRole("button", { name: "design" }).click());
  await shows(card(guest, SHORTCUTS).locator(".chip"), "design", "frontend");
  await comment(guest, ONBOARDING, "The second step is ready for review.");
  await comment(owner, ONBOARDING, "Looks good.");
  await shows(card(guest, ONBOARDING).getByTitle("Comments"), "2");
  await comment(owner, "off by a day", "Two more reports today.");

  const report = owner.locator(".progress");
  await shows(report, "backend2/4", "bug1/2", "design1/4", "frontend1/5");
  await card(guest, "Export a board").dragTo(column(guest, "Done"));
  await shows(report, "backend3/4", "bug1/2", "design1/4", "frontend1/5");

  await owner.reload();
  const feed = [
    "engineering moved “Export a board as CSV” to Done",
    "product commented on “Dates are off by a day in Safari”",
    "product commented on “New onboarding flow”",
    "engineering commented on “New onboarding flow”",
    "product added engineering to the board",
    "product created the board",
  ];
  await shows(activity(owner), ...feed.slice(0, 5));
  await shows(status(owner), "Live");
  if (process.env.SCREENSHOT) await owner.screenshot({ path: process.env.SCREENSHOT });
  await owner.getByText("Show older").click();
  await shows(activity(owner), ...feed);

  await card(guest, ONBOARDING).click();
  await guest.getByText("Delete this card").click();
  await shows(doing(owner), SHORTCUTS, BILLING);
  await shows(activity(owner), "engineering deleted “New onboarding flow”", ...feed);
});

test("an optimistic edit shows at once, with no wrong frame, and a refused one is undone", async () => {
  const network = gate();
  const { owner, guest } = await team(network.install);
  const states = await record(owner);

  network.shut();
  await enter(column(owner), "Add a card", "Mine");
  await shows(status(owner), "Live · 1 to save");
  await rename(guest, BILLING, "Theirs");
  await shows(doing(owner), ONBOARDING, "Theirs", SHORTCUTS, "Mine");
  network.open();
  await shows(doing(guest), ONBOARDING, "Theirs", SHORTCUTS, "Mine");
  await shows(status(owner), "Live");

  network.shut();
  await rename(owner, "Mine", " ");
  await shows(status(owner), "Live · 1 to save");
  network.open();
  expect(await owner.getByRole("alert").textContent()).toContain("a card's title takes 1 to 200 characters");
  await shows(doing(owner), ONBOARDING, "Theirs", SHORTCUTS, "Mine");

  expect(await states()).toEqual([
    DOING,
    [...DOING, "Mine"],
    [ONBOARDING, "Theirs", SHORTCUTS, "Mine"],
    [ONBOARDING, "Theirs", SHORTCUTS, " "],
    [ONBOARDING, "Theirs", SHORTCUTS, "Mine"],
  ]);
});

/** Waits until the browser has on disk the page's files, that many results and that many writes. */
const stored = (page: Page, results: number, writes: number) =>
  expect
    .poll(
      () =>
        page.evaluate(async () => {
          await navigator.serviceWorker.ready;
          const done = <T>(request: IDBRequest<T>) =>
            new Promise<T>((resolve) => request.addEventListener("success", () => resolve(request.result)));
          const database = await done(indexedDB.open("board"));
          const count = (store: string) => done(database.transaction(store).objectStore(store).count());
          return [await count("results"), await count("writes")];
        }),
      { timeout: 60_000 },
    )
    .toEqual([results, writes]);

test("offline edits survive a reload, and arrive once and in order", async () => {
  const { owner, guest, ownerName, guestName } = await team();
  await owner.context().setOffline(true);
  await shows(status(owner), "Offline");
  await enter(column(owner), "Add a card", "Draft");
  await rename(owner, "Draft", "Written offline");
  await comment(owner, "Written offline", "No network here.");
  await rename(guest, BILLING, "Meanwhile");
  await stored(owner, 5, 3);

  await owner.reload();
  await shows(status(owner), "Offline · 3 to save");
  await shows(doing(owner), ...DOING, "Written offline");
  await shows(card(owner, "Written offline").getByTitle("Comments"), "1");
  await shows(doing(guest), ONBOARDING, "Meanwhile", SHORTCUTS);

  const states = await record(owner);
  await owner.context().setOffline(false);
  const after = [ONBOARDING, "Meanwhile", SHORTCUTS, "Written offline"];
  for (const page of [owner, guest]) {
    await shows(doing(page), ...after);
    await shows(card(page, "Written offline").getByTitle("Comments"), "1");
  }
  await shows(
    activity(guest),
    `${ownerName} commented on “Written offline”`,
    `${ownerName} added “Draft”`,
    `${ownerName} added ${guestName} to the board`,
    `${ownerName} created the board`,
  );
  await stored(owner, 5, 0);
  expect(await states()).toEqual([[...DOING, "Written offline"], after]);
});

test("a killed server loses nothing, and both pages carry on once it is back", async () => {
  const { owner, guest } = await team();
  await enter(column(owner), "Add a card", "Before");
  await shows(doing(guest), ...DOING, "Before");
  const states = await record(guest);

  await server.kill();
  await shows(status(guest), "Offline");
  await enter(column(guest), "Add a card", "During");
  await server.start();

  await shows(doing(owner), ...DOING, "Before", "During");
  await enter(column(owner), "Add a card", "After");
  await shows(doing(guest), ...DOING, "Before", "During", "After");
  expect((await states()).map((titles) => titles.slice(3).join())).toEqual([
    "Before",
    "Before,During",
    "Before,During,After",
  ]);
});

test("a removed member loses the board at once, and hears no more of it", async () => {
  const { owner, guest, guestName } = await team();
  const frames: string[] = [];
  guest.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(String(payload))));
  await guest.reload();
  await enter(column(owner), "Add a card", "Shared");
  await shows(doing(guest), ...DOING, "Shared");

  await owner.getByLabel(`Remove ${guestName}`).click();
  await enter(column(owner), "Add a card", "Secret");
  await shows(status(owner), "Live");
  await shows(guest.locator(".empty"), "You are not a member of this board.");
  await shows(guest.locator(".card"));

  // The answer to a later write comes after anything that the secret card could have caused.
  await enter(guest, "New board", "On my own");
  await shows(guest.locator("h1"), "On my own");
  expect(frames.join()).toContain("Shared");
  expect(frames.join()).not.toContain("Secret");
});

test("an edit made offline is refused if its author was removed meanwhile", async () => {
  const { owner, guest, guestName } = await team();
  await guest.context().setOffline(true);
  await shows(status(guest), "Offline");
  await enter(column(guest), "Add a card", "Too late");
  await owner.getByLabel(`Remove ${guestName}`).click();
  await owner.getByText(`removed ${guestName}`).waitFor();

  await guest.context().setOffline(false);
  expect(await guest.getByRole("alert").textContent()).toContain("you are not a member");
  await enter(column(owner), "Add a card", "Last");
  await shows(status(owner), "Live");
  await shows(doing(owner), ...DOING, "Last");
});

test("the board works where WebSockets do not, and signs out and in", async () => {
  const { owner, guest, ownerName } = await team(blockWebSockets);
  await rename(guest, BILLING, "By WebSocket");
  await shows(doing(owner), ONBOARDING, "By WebSocket", SHORTCUTS);
  await rename(owner, "By WebSocket", "By POST");
  await shows(doing(guest), ONBOARDING, "By POST", SHORTCUTS);

  await owner.getByText("Sign out").click();
  await owner.getByLabel("Username").fill(ownerName);
  await enter(owner, "Password", "wrong horse");
  expect(await owner.getByRole("alert").textContent()).toContain("wrong username or password");
  await enter(owner, "Password", "correct horse");
  await shows(doing(owner), ONBOARDING, "By POST", SHORTCUTS);
});

test("the policies bind every function, whatever the page offers", async () => {
  async function connect(name: string) {
    const client = new EddyClient(`${server.url}/api/sync`);
    onTestFinished(() => client.close());
    const { user, token } = await client.action(api.auth.signUp, { name, password: "correct horse" });
    client.setAuth({ subject: user._id, getToken: () => token });
    const board = (await client.query(api.boards.mine))[0]?._id as Id<"boards">;
    const label = (await client.query(api.boards.get, { board }))?.labels[0]?._id as Id<"labels">;
    return { client, user: user._id, board, label };
  }
  const [owner, other] = await Promise.all([connect("insider"), connect("outsider")]);
  const { board, label } = owner;
  const [id, place] = [mintId("cards"), { status: "todo", position: 0 }];
  await owner.client.mutation(api.cards.add, { id, board, title: "Private", ...place });
  await owner.client.mutation(api.comments.add, { id: mintId("comments"), card: id, body: "Private" });

  const { client } = other;
  const codes = (...calls: Promise<unknown>[]) => Promise.all(calls.map((call) => call.catch((error) => error.code)));
  expect(
    await Promise.all([
      client.query(api.boards.get, { board }),
      client.query(api.cards.list, { board }),
      client.query(api.comments.list, { card: id }),
      client.query(api.report.byLabel, { board }),
      client.query(api.activity.page, { board, cursor: null, pageSize: 5 }).then(({ page }) => page),
    ]),
  ).toEqual([null, [], [], [], []]);
  expect(
    await codes(
      client.mutation(api.cards.edit, { id, title: "Mine" }),
      client.mutation(api.cards.move, { id, ...place }),
      client.mutation(api.cards.label, { id, label, on: true }),
      client.mutation(api.cards.remove, { id }),
      client.mutation(api.comments.add, { id: mintId("comments"), card: id, body: "Mine" }),
    ),
  ).toEqual(Array(5).fill("DOCUMENT_NOT_FOUND"));
  expect(
    await codes(
      client.mutation(api.cards.add, { id: mintId("cards"), board, title: "Mine", ...place }),
      client.mutation(api.members.add, { board, name: "outsider" }),
      client.query({ kind: "query", name: "auth:find" }, "insider"),
      client.action(api.auth.signUp, { name: " Insider", password: "correct horse" }),
      client.action(api.auth.signIn, { name: "nobody", password: "correct horse" }),
    ),
  ).toEqual(["FORBIDDEN", "FORBIDDEN", "FUNCTION_NOT_FOUND", "NAME_TAKEN", "WRONG_PASSWORD"]);

  await owner.client.mutation(api.members.add, { board, name: "outsider" });
  expect(
    await codes(
      client.mutation(api.members.remove, { board, user: owner.user }),
      client.mutation(api.cards.label, { id, label: other.label, on: true }),
    ),
  ).toEqual(["FORBIDDEN", "WRONG_BOARD"]);
});
