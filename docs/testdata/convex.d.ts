declare const { ConvexReactClient, usePaginatedQuery }: typeof import("convex/react");
declare const { anyApi }: typeof import("convex/server");

declare const room: string;
