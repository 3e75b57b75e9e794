// A front end that knows only Convex. The room is the address's fragment.

import { ConvexProvider, ConvexReactClient, useMutation, usePaginatedQuery, useQuery } from "convex/react";
import { createRoot } from "react-dom/client";
import { api, type Message } from "./api.js";

const room = location.hash.slice(1);

const Rows = ({ id, rows }: { id: string; rows?: Message[] }) => (
  <ul id={id}>
    {rows?.map((row) => (
      <li key={row._id}>{row.body}</li>
    ))}
  </ul>
);

function Chat() {
  const list = useQuery(api.list, { room });
  const pages = usePaginatedQuery(api.page, { room }, { initialNumItems: 2 });
  const send = useMutation(api.send).withOptimisticUpdate((store, { body }) => {
    const rows = store.getQuery(api.list, { room }) ?? [];
    store.setQuery(api.list, { room }, [...rows, { _id: "draft", body: `${body} (sending)` }]);
  });
  return (
    <>
      <Rows id="list" rows={list} />
      <Rows id="pages" rows={pages.results} />
      <output>{pages.status}</output>
      <button type="button" onClick={() => pages.loadMore(2)}>
        More
      </button>
      <button type="button" onClick={() => send({ room, body: "hello" })}>
        Send
      </button>
    </>
  );
}

createRoot(document.body.appendChild(document.createElement("main"))).render(
  <ConvexProvider client={new ConvexReactClient(location.origin, { unsavedChangesWarning: false })}>
    <Chat />
  </ConvexProvider>,
);
