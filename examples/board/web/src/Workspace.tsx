import { useConnection, useMutation, useQuery } from "eddy-client/react";
import { useEffect, useSyncExternalStore } from "react";
import { api, type User } from "./api.gen";
import { BoardPage } from "./BoardPage";
import { report, setSession } from "./client";
import { Avatar, Entry } from "./parts";

function onHashChange(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

export function Workspace({ me }: { me: User }) {
  const boards = useQuery(api.boards.mine).data;
  const create = useMutation(api.boards.create);
  const chosen = useSyncExternalStore(onHashChange, () => location.hash.slice(1));
  const current = boards?.find((board) => board._id === chosen);
  const first = boards?.[0];
  useEffect(() => {
    if (!chosen && first) location.replace(`#${first._id}`);
  }, [chosen, first]);

  function signOut() {
    setSession(null);
    location.hash = "";
  }

  return (
    <div className="workspace">
      <nav>
        <div className="brand">
          <img src="icon.svg" alt="" width={26} /> Board
        </div>
        <h2>Your boards</h2>
        {boards?.map((board) => (
          <a key={board._id} href={`#${board._id}`} aria-current={board === current && "page"}>
            {board.name}
          </a>
        ))}
        <Entry
          label="New board"
          maxLength={60}
          onEnter={(name) => create({ name }).then((id) => location.assign(`#${id}`), report)}
        />
        <footer>
          <Connection />
          <div className="me">
            <Avatar user={me} /> <b>{me.name}</b>
            <button type="button" className="link" onClick={signOut}>
              Sign out
            </button>
          </div>
        </footer>
      </nav>
      {current && <BoardPage key={current._id} id={current._id} me={me} />}
      {boards && chosen && !current && <p className="empty">You are not a member of this board.</p>}
    </div>
  );
}

function Connection() {
  const { status, pendingWrites } = useConnection();
  const online = status === "online";
  const state = online ? "Live" : status === "connecting" ? "Connecting" : "Offline";
  return (
    <div className={online ? "connection online" : "connection"} role="status">
      {pendingWrites > 0 ? `${state} · ${pendingWrites} to save` : state}
    </div>
  );
}
