import type { EddyClient, Id, LocalResults } from "eddy-client";
import { api, type CardFace, type User } from "./api.gen";

const inOrder = (cards: readonly CardFace[]) => cards.toSorted((a, b) => a.position - b.position);

function changeCard(
  local: LocalResults,
  id: Id<"cards">,
  change: (card: CardFace, board: Id<"boards">) => Partial<CardFace>,
) {
  local.update(api.cards.list, (cards, { board }) =>
    inOrder(cards.map((card) => (card._id === id ? { ...card, ...change(card, board) } : card))),
  );
}

/** Says what each edit will do, so that it shows at once, and with no network. */
export function predictWrites(client: EddyClient, me: () => User | null) {
  client.optimistic(api.cards.add, (local, { id, board, ...fields }) => {
    const card = { _id: id, ...fields, notes: "", labels: [], comments: 0 };
    local.update(api.cards.list, (cards, args) => (args.board === board ? inOrder([...cards, card]) : cards));
  });
  client.optimistic(api.cards.edit, (local, { id, title, notes }) => {
    changeCard(local, id, (card) => ({ title: title ?? card.title, notes: notes ?? card.notes }));
  });
  client.optimistic(api.cards.move, (local, { id, ...place }) => changeCard(local, id, () => place));
  client.optimistic(api.cards.remove, (local, { id }) => {
    local.update(api.cards.list, (cards) => cards.filter((card) => card._id !== id));
  });
  client.optimistic(api.cards.label, (local, { id, label, on }) => {
    changeCard(local, id, ({ labels }, board) => {
      const added = local.get(api.boards.get, { board })?.labels.filter(({ _id }) => on && _id === label) ?? [];
      const kept = labels.filter(({ _id }) => _id !== label);
      return { labels: [...kept, ...added].sort((a, b) => a.name.localeCompare(b.name)) };
    });
  });
  client.optimistic(api.comments.add, (local, { id, card, body }) => {
    changeCard(local, card, ({ comments }) => ({ comments: comments + 1 }));
    // The server sets the time. Until then, 0 marks the comment as unsent.
    const comment = { _id: id, _creationTime: 0, body, by: me() };
    local.update(api.comments.list, (comments, args) => (args.card === card ? [...comments, comment] : comments));
  });
}
