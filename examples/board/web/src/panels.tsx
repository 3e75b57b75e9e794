import type { Id } from "eddy-client";
import { usePaginatedQuery, useQuery } from "eddy-client/react";
import { api, type BoardDetail, type User } from "./api.gen";
import { write } from "./client";
import { Avatar, Entry, When } from "./parts";

export function Report({ board }: { board: Id<"boards"> }) {
  const { data, error } = useQuery(api.report.byLabel, { board });
  return (
    <section aria-label="Progress">
      <h2>Progress by label</h2>
      {error && <p className="muted">{error.message}</p>}
      {data?.map(({ name, color, done, total }) => (
        <div key={name} className="progress">
          <span>{name}</span>
          <progress style={{ color }} value={done} max={total || 1} />
          <span className="muted">
            {done}/{total}
          </span>
        </div>
      ))}
    </section>
  );
}

export function Members({ board, me }: { board: BoardDetail; me: User }) {
  const mine = board.owner === me._id;
  return (
    <section aria-label="Members">
      <h2>Members</h2>
      <ul className="members">
        {board.members.map((user) => (
          <li key={user._id}>
            <Avatar user={user} /> <b>{user.name}</b>
            {user._id === board.owner ? (
              <span className="muted">owner</span>
            ) : (
              mine && (
                <button
                  type="button"
                  aria-label={`Remove ${user.name}`}
                  onClick={() => write(api.members.remove, { board: board._id, user: user._id })}
                >
                  ×
                </button>
              )
            )}
          </li>
        ))}
      </ul>
      {mine && (
        <Entry
          label="Add by username"
          maxLength={24}
          onEnter={(name) => write(api.members.add, { board: board._id, name })}
        />
      )}
    </section>
  );
}

export function Activity({ board }: { board: Id<"boards"> }) {
  const { rows, hasMore, loadMore } = usePaginatedQuery(api.activity.page, { board, pageSize: 5 });
  return (
    <section aria-label="Activity">
      <h2>Activity</h2>
      <ul className="feed">
        {rows.map((event) => (
          <li key={event._id}>
            <Avatar user={event.by} />
            <div>
              <p>
                <b>{event.by?.name}</b> {event.text}
              </p>
              <When ms={event._creationTime} />
            </div>
          </li>
        ))}
      </ul>
      {hasMore && (
        <button type="button" className="link" onClick={loadMore}>
          Show older
        </button>
      )}
    </section>
  );
}
