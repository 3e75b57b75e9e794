// @vitest-environment happy-dom

import { act, memo, type ReactNode, StrictMode } from "react";
import { createRoot, hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { expect, onTestFinished, test, vi } from "vitest";
import type { EddyClient } from "../src/index.js";
import {
  EddyProvider,
  useAction,
  useConnection,
  useMutation,
  usePaginatedQuery,
  useQuery,
} from "../src/react/index.js";
import { api, type Message } from "./api.js";
import { bodies, pass, room, signedIn, start } from "./fixture.js";

vi.stubGlobal("IS_REACT_ACT_ENVIRONMENT", true);

const strictly = (client: EddyClient, children: ReactNode) => (
  <StrictMode>
    <EddyProvider client={client}>{children}</EddyProvider>
  </StrictMode>
);

async function after(work: () => unknown) {
  await act(async () => {
    work();
    await pass();
  });
  // Effects run as the first act ends, and may subscribe.
  await act(() => pass());
}

async function mount(client: EddyClient, children: ReactNode) {
  const element = document.createElement("div");
  const root = createRoot(element);
  onTestFinished(() => act(() => root.unmount()));
  await after(() => root.render(strictly(client, children)));
  return { element, root };
}

function Count({ skip = false }) {
  const { status, data, error } = useQuery(api.chat.count, skip ? "skip" : { room: "a" });
  return `${status} ${data ?? error?.code ?? "-"}`;
}

test("useQuery is skipped, ready or failed, with one subscription that ends after unmounting", async () => {
  const { server, connect } = start();
  const client = connect();
  const { element, root } = await mount(client, <Count skip />);
  expect([element.textContent, server.peers.size]).toEqual(["skipped -", 0]);
  await after(() => root.render(strictly(client, <Count />)));
  expect(element.textContent).toBe("ready 0");
  server.forbidden = true;
  await after(() => server.push());
  expect(element.textContent).toBe("error FORBIDDEN");
  expect(server.heard("ModifyQuerySet")).toHaveLength(1);
  await after(() => root.unmount());
  await pass(10_000);
  expect(server.peer.queries.size).toBe(0);
});

test("server rendering connects to nothing, and hydrates cleanly over a warm result", async () => {
  const { server, connect } = start();
  const client = connect();
  const element = document.createElement("div");
  element.innerHTML = renderToString(strictly(client, <Count />));
  await pass();
  expect([element.textContent, server.peers.size]).toEqual(["loading -", 0]);
  await client.query(api.chat.count, room);
  const onRecoverableError = vi.fn();
  await after(() => hydrateRoot(element, strictly(client, <Count />), { onRecoverableError }));
  expect(element.textContent).toBe("ready 0");
  expect(onRecoverableError).not.toHaveBeenCalled();
});

const rendered = new Set<string>();
const Row = memo(({ row }: { row: Message }) => {
  rendered.add(row.body);
  return row.body;
});
const List = () => useQuery(api.chat.list, room).data?.map((row) => <Row key={row._id} row={row} />);

test("an edit renders only its row", async () => {
  const { server, connect } = start();
  const ids = ["a", "b", "c"].map((body) => server.insert(body));
  const { element } = await mount(connect(), <List />);
  rendered.clear();
  server.edit(ids[1] ?? "", "B");
  await after(() => server.push());
  expect([element.textContent, ...rendered]).toEqual(["aBc", "B"]);
});

function Feed() {
  const { rows, loadMore } = usePaginatedQuery(api.chat.page, { room: "a", pageSize: 2 });
  const [send, whoami] = [useMutation(api.chat.send), useAction(api.users.whoami)];
  const onClick = async () => {
    loadMore();
    await send({ room: "a", author: "me", body: `${await whoami()}` });
  };
  return (
    <button type="button" onClick={onClick}>
      {useConnection().status}: {bodies(rows)?.join()}
    </button>
  );
}

test("pages, mutations, actions and the connection work through their hooks", async () => {
  const { server, connect } = start();
  for (const body of "abc") server.insert(body);
  const { element } = await mount(connect({ auth: signedIn("ann") }), <Feed />);
  expect(element.textContent).toBe("online: c,b");
  await after(() => element.querySelector("button")?.click());
  expect(element.textContent).toBe("online: ann,c,b,a");
});
