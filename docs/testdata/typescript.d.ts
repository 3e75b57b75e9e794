type Doc<Table extends string> = import("eddy-client").Doc<Table>;
type Id<Table extends string> = import("eddy-client").Id<Table>;
type Page<Row> = import("eddy-client").Page<Row>;
type PageRequest = import("eddy-client").PageRequest;

declare const { EddyClient, mutation, query }: typeof import("eddy-client");
declare const { usePaginatedQuery }: typeof import("eddy-client/react");
declare const { api }: typeof import("./api.gen");

declare const client: import("eddy-client").EddyClient;
declare const auth: import("eddy-client").Auth;
declare const room: string;
declare const user: { id: string };
declare function fetchToken(refresh: boolean): Promise<string>;
