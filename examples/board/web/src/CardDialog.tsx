import { mintId } from "eddy-client";
import { useQuery } from "eddy-client/react";
import { type ChangeEvent, useState } from "react";
import { api, type BoardDetail, type CardFace } from "./api.gen";
import { positionAt, STATUSES } from "./Columns";
import { write } from "./client";
import { Avatar, Chip, Entry, When } from "./parts";

const showModal = (dialog: HTMLDialogElement | null) => dialog?.showModal();

/** Makes a field follow others' edits until its user types, and save when the focus leaves. */
function useDraft(saved: string, save: (text: string) => void) {
  const [draft, setDraft] = useState<string>();
  return {
    value: draft ?? saved,
    onChange: (event: ChangeEvent<HTMLInputElement | HTMLTextAreaElement>) => setDraft(event.target.value),
    onBlur() {
      if (draft !== undefined && draft !== saved) save(draft);
      setDraft(undefined);
    },
  };
}

interface Props {
  board: BoardDetail;
  cards: readonly CardFace[];
  card: CardFace;
  onClose(): void;
}

export function CardDialog({ board, cards, card, onClose }: Props) {
  const id = card._id;
  const comments = useQuery(api.comments.list, { card: id }).data;
  const title = useDraft(card.title, (title) => write(api.cards.edit, { id, title }));
  const notes = useDraft(card.notes, (notes) => write(api.cards.edit, { id, notes }));
  const move = (status: string) => write(api.cards.move, { id, status, position: positionAt(cards) });

  return (
    <dialog ref={showModal} onClose={onClose}>
      <header>
        <input className="heading" aria-label="Title" maxLength={200} {...title} />
        <button type="button" aria-label="Close" onClick={onClose}>
          ×
        </button>
      </header>
      <div className="row">
        <select aria-label="Status" value={card.status} onChange={(event) => move(event.target.value)}>
          {STATUSES.map(([status, name]) => (
            <option key={status} value={status}>
              {name}
            </option>
          ))}
        </select>
        {board.labels.map((label) => {
          const on = card.labels.some(({ _id }) => _id === label._id);
          const toggle = () => write(api.cards.label, { id, label: label._id, on: !on });
          return (
            <button key={label._id} type="button" aria-pressed={on} onClick={toggle}>
              <Chip label={label} />
            </button>
          );
        })}
      </div>
      <textarea aria-label="Notes" placeholder="Notes" rows={3} maxLength={2000} {...notes} />
      <h2>Comments</h2>
      {!comments && card.comments > 0 && <p className="muted">They will show when the server can be reached.</p>}
      <ul className="feed">
        {comments?.map((comment) => (
          <li key={comment._id}>
            <Avatar user={comment.by} />
            <div>
              <b>{comment.by?.name}</b> <When ms={comment._creationTime} />
              <p>{comment.body}</p>
            </div>
          </li>
        ))}
      </ul>
      <Entry
        label="Write a comment"
        maxLength={2000}
        onEnter={(body) => write(api.comments.add, { id: mintId("comments"), card: id, body })}
      />
      <button type="button" className="link danger" onClick={() => write(api.cards.remove, { id })}>
        Delete this card
      </button>
    </dialog>
  );
}
