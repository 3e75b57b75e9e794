// What a generated api.ts is made of.

declare const table: unique symbol;
declare const signature: unique symbol;

/** Names one row of a table. An id of another table does not type-check in its place. */
export type Id<Table extends string> = string & { readonly [table]: Table };

/** The two columns that every row has. */
export interface Doc<Table extends string> {
  readonly _id: Id<Table>;
  readonly _creationTime: number;
}

/** The arguments of a function that has none. */
export type None = Record<string, never>;

/** The arguments by which a query is asked for one page. */
export interface PageRequest {
  cursor: string | null;
  pageSize: number;
  maxScan?: number;
}

/** One stretch of a query's rows. */
export interface Page<Row> {
  readonly page: readonly Row[];
  readonly nextCursor: string | null;
  readonly hasMore: boolean;
  readonly scanCapped: boolean;
}

/** Names a server function. Its argument and result types exist only for the compiler. */
export interface FunctionRef<Kind extends string = string, Args = unknown, Result = unknown> {
  readonly kind: Kind;
  readonly name: string;
  readonly [signature]?: { args: Args; result: Result };
}

export type Query<Args = unknown, Result = unknown> = FunctionRef<"query", Args, Result>;
export type Mutation<Args = unknown, Result = unknown> = FunctionRef<"mutation", Args, Result>;
export type Action<Args = unknown, Result = unknown> = FunctionRef<"action", Args, Result>;

export type ArgsOf<F extends FunctionRef> = NonNullable<F[typeof signature]>["args"];
export type ResultOf<F extends FunctionRef> = NonNullable<F[typeof signature]>["result"];

/** The rest of a call's parameters: the arguments may be left out when none is required. */
export type CallArgs<F extends FunctionRef, Or = never> =
  None extends ArgsOf<F> ? [args?: ArgsOf<F> | Or] : [args: ArgsOf<F> | Or];

export const query = <Args, Result>(name: string): Query<Args, Result> => ({ kind: "query", name });
export const mutation = <Args, Result>(name: string): Mutation<Args, Result> => ({ kind: "mutation", name });
export const action = <Args, Result>(name: string): Action<Args, Result> => ({ kind: "action", name });
