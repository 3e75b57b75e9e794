"use client";

import {
  createContext,
  createElement,
  type ReactElement,
  type ReactNode,
  useCallback,
  useContext,
  useMemo,
  useSyncExternalStore,
} from "react";
import type { Action, CallArgs, Mutation, Query, ResultOf } from "../api.js";
import { CONNECTING, type ConnectionState, type EddyClient } from "../client.js";
import { NO_PAGES, type PagedArgs, type PagedQuery, type PagesState, type RowOf } from "../pages.js";
import { callOf, keyOf } from "../protocol/messages.js";
import { LOADING, type QueryState, type Store } from "../store.js";

const SKIPPED = { status: "skipped", data: undefined, error: undefined } as const;
const SKIPPED_PAGES = { ...NO_PAGES, status: "skipped" } as const;
const doNothing = () => {};

const ClientContext = createContext<EddyClient | null>(null);

export function EddyProvider({ client, children }: { client: EddyClient; children?: ReactNode }): ReactElement {
  return createElement(ClientContext.Provider, { value: client }, children);
}

export function useClient(): EddyClient {
  const client = useContext(ClientContext);
  if (!client) throw new Error("Eddy's hooks need an <EddyProvider> above them");
  return client;
}

/** The server, and the render that hydrates its HTML, see `initial`. So does a hook with no store. */
function useStore<T, Initial>(store: Store<T> | undefined, initial: Initial): T | Initial {
  const getInitial = () => initial;
  return useSyncExternalStore<T | Initial>(
    store?.subscribe ?? subscribeToNothing,
    store?.getSnapshot ?? getInitial,
    getInitial,
  );
}

const subscribeToNothing = () => doNothing;

/** Keeps one store for as long as the arguments are equal, though each render makes them anew. */
function useWatched<S>(query: Query, args: unknown, watch: (client: EddyClient) => S): S | undefined {
  const client = useClient();
  const key = args === "skip" ? undefined : keyOf(callOf(query, args));
  // biome-ignore lint/correctness/useExhaustiveDependencies: the key stands for all that watch closes over
  return useMemo(() => (key === undefined ? undefined : watch(client)), [client, key]);
}

/** Returns a query's live result. With "skip" in place of the arguments it asks for nothing. */
export function useQuery<Q extends Query>(
  query: Q,
  ...args: CallArgs<Q, "skip">
): QueryState<ResultOf<Q>> | typeof SKIPPED {
  const store = useWatched(query, args[0], (client) => client.watch(query, ...(args as CallArgs<Q>)));
  return useStore(store, store ? LOADING : SKIPPED);
}

/** Returns a paged query's rows as one live list, which `loadMore` extends by a page. */
export function usePaginatedQuery<Q extends PagedQuery>(
  query: Q,
  args: PagedArgs<Q> | "skip",
): (PagesState<RowOf<Q>> | typeof SKIPPED_PAGES) & { loadMore(): void } {
  const store = useWatched(query, args, (client) => client.watchPages(query, args as PagedArgs<Q>));
  const state = useStore(store, store ? NO_PAGES : SKIPPED_PAGES);
  return useMemo(() => ({ ...state, loadMore: store?.loadMore ?? doNothing }), [state, store]);
}

/** Returns a function that runs the mutation, and that stays the same across renders. */
export function useMutation<M extends Mutation>(mutation: M): (...args: CallArgs<M>) => Promise<ResultOf<M>> {
  const client = useClient();
  return useCallback((...args) => client.mutation(mutation, ...args), [client, mutation]);
}

/** Returns a function that runs the action, and that stays the same across renders. */
export function useAction<A extends Action>(action: A): (...args: CallArgs<A>) => Promise<ResultOf<A>> {
  const client = useClient();
  return useCallback((...args) => client.action(action, ...args), [client, action]);
}

export function useConnection(): ConnectionState {
  return useStore(useClient().connection, CONNECTING);
}
