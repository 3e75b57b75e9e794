import type { Id } from "eddy-client";
import { useQuery } from "eddy-client/react";
import { useState } from "react";
import { api, type User } from "./api.gen";
import { CardDialog } from "./CardDialog";
import { Columns } from "./Columns";
import { Activity, Members, Report } from "./panels";
import { Avatar } from "./parts";

export function BoardPage({ id, me }: { id: Id<"boards">; me: User }) {
  const { data: board, error: boardError } = useQuery(api.boards.get, { board: id });
  const { data: cards, error = boardError } = useQuery(api.cards.list, { board: id });
  const [openId, setOpenId] = useState<Id<"cards">>();
  if (!board || !cards) return <p className="empty">{error?.message ?? "Loading…"}</p>;
  const open = cards.find((card) => card._id === openId);

  return (
    <>
      <main>
        <header>
          <h1>{board.name}</h1>
          <span className="muted">
            {cards.filter((card) => card.status === "done").length} of {cards.length} done
          </span>
          <div className="faces">
            {board.members.map((user) => (
              <Avatar key={user._id} user={user} />
            ))}
          </div>
        </header>
        <Columns board={id} cards={cards} onOpen={setOpenId} />
      </main>
      <aside>
        <Report board={id} />
        <Members board={board} me={me} />
        <Activity board={id} />
      </aside>
      {open && <CardDialog board={board} cards={cards} card={open} onClose={() => setOpenId(undefined)} />}
    </>
  );
}
