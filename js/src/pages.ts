import type { ArgsOf, Page, PageRequest, Query, ResultOf } from "./api.js";
import type { EddyError } from "./error.js";
import { share } from "./protocol/share.js";
import { Listeners, type QueryState, type Report, type Store } from "./store.js";

export type PagedQuery = Query<PageRequest, Page<unknown>>;
/** A paged query's arguments, less the cursor, which the client supplies. */
export type PagedArgs<Q extends PagedQuery> = Omit<ArgsOf<Q>, "cursor">;
export type RowOf<Q extends PagedQuery> = ResultOf<Q>["page"][number];

export interface PagesState<Row> {
  readonly status: "loading" | "loadingMore" | "ready" | "error";
  readonly rows: readonly Row[];
  readonly hasMore: boolean;
  readonly error?: EddyError;
}

export interface PagesStore<Row> extends Store<PagesState<Row>> {
  /** Opens the next page. It does nothing unless the status is "ready" and there is more. */
  loadMore(): void;
}

export const NO_PAGES: PagesState<never> = { status: "loading", rows: [], hasMore: false };

interface OpenPage<Row> {
  readonly cursor: string | null;
  readonly store: Store<QueryState<Page<Row>>>;
  unsubscribe?: () => void;
  nextCursor?: string | null;
}

/** Joins live pages into one list. Each page starts at the cursor where the one before it ends now. */
export function joinPages<Row>(
  watchPage: (cursor: string | null) => Store<QueryState<Page<Row>>>,
  report: Report,
): PagesStore<Row> {
  const listeners = new Listeners(report);
  const pages: OpenPage<Row>[] = [];
  let state: PagesState<Row> = NO_PAGES;
  let pagesWanted = 1;
  /** Set while the pages after a split are replaced: how many rows the list must get back to. */
  let rowsWanted: number | undefined;

  function closeFrom(index: number) {
    for (const page of pages.splice(index)) page.unsubscribe?.();
  }

  function open(index: number, cursor: string | null): OpenPage<Row> {
    if (pages[index]?.cursor !== cursor) closeFrom(index);
    const page = pages[index] ?? { cursor, store: watchPage(cursor) };
    pages[index] = page;
    if (listeners.size > 0) page.unsubscribe ??= page.store.subscribe(refresh);
    return page;
  }

  function join(): PagesState<Row> {
    let rows: readonly Row[] = [];
    let cursor: string | null = null;
    for (let index = 0; ; index++) {
      const page = open(index, cursor);
      const { data, error } = page.store.getSnapshot();
      if (error) return { status: "error", rows, hasMore: false, error };
      if (!data && index === 0) {
        closeFrom(1);
        pagesWanted = 1;
        rowsWanted = page.nextCursor = undefined;
        return NO_PAGES;
      }
      // The last whole list stays up during a repair, so that rows do not vanish and return.
      if (!data) return rowsWanted === undefined ? { status: "loadingMore", rows, hasMore: true } : state;

      if (page.nextCursor !== undefined && page.nextCursor !== data.nextCursor) rowsWanted ??= state.rows.length;
      cursor = page.nextCursor = data.nextCursor;
      rows = rows.concat(data.page);
      if (!data.hasMore || (index + 1 >= pagesWanted && rows.length >= (rowsWanted ?? 0))) {
        closeFrom(index + 1);
        pagesWanted = index + 1;
        rowsWanted = undefined;
        return { status: "ready", rows, hasMore: data.hasMore };
      }
    }
  }

  function refresh() {
    const before = state;
    state = share(before, join());
    if (state !== before) listeners.call();
  }

  return {
    subscribe(listener) {
      const remove = listeners.add(listener, () => closeFrom(0));
      refresh();
      return remove;
    },
    getSnapshot() {
      if (listeners.size === 0) refresh();
      return state;
    },
    loadMore() {
      if (state.status !== "ready" || !state.hasMore) return;
      pagesWanted = pages.length + 1;
      refresh();
    },
  };
}
