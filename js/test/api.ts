// Written in the form that code generation gives an application's api.ts.

import { action, type Doc, type Id, mutation, type None, type Page, type PageRequest, query } from "../src/index.js";

export interface Message extends Doc<"messages"> {
  readonly room: string;
  readonly author: string;
  readonly body: string;
}

export const api = {
  chat: {
    count: query<{ room: string }, number>("chat:count"),
    edit: mutation<{ id: Id<"messages">; body: string }, null>("chat:edit"),
    guarded: query<{ user: Id<"users">; room: string }, readonly Message[]>("chat:guarded"),
    list: query<{ room: string }, readonly Message[]>("chat:list"),
    page: query<{ room: string } & PageRequest, Page<Message>>("chat:page"),
    remove: mutation<{ id: Id<"messages"> }, null>("chat:remove"),
    send: mutation<{ room: string; author: string; body: string }, Id<"messages">>("chat:send"),
  },
  users: {
    whoami: action<None, string | null>("users:whoami"),
  },
} as const;
