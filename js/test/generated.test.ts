// Most of this file is for tsc, which fails wherever an error is expected and none comes.

import { expect, expectTypeOf, test } from "vitest";
import { api, type Post, type Thread, type User } from "../../internal/codegen/testdata/api.gen.js";
import type { EddyClient, Id, ResultOf } from "../src/index.js";

test("the generated api names the Go functions", () => {
  expect(api.posts.add).toEqual({ kind: "mutation", name: "posts:add" });
  expect(api["echo:all"]).toEqual({ kind: "query", name: "echo:all" });
  expect(Object.keys(api.odd)).toEqual(["__proto__"]);
  expect(Object.keys(api.posts)).toEqual(["add", "by-author", "home", "remove", "thread"]);
});

async function _rightCalls(client: EddyClient, author: Id<"users">) {
  const id = await client.mutation(api.posts.add, { author, title: "Hello" });
  expectTypeOf(id).toEqualTypeOf<Id<"posts">>();
  expectTypeOf(await client.query(api.posts.thread, { id })).toEqualTypeOf<Thread | null>();
  expectTypeOf(await client.query(api.users.get, author)).toEqualTypeOf<User | null>();
  expectTypeOf((await client.query(api.posts.home)).total).toEqualTypeOf<number>();
  const pages = client.watchPages(api.posts["by-author"], { id: author, pageSize: 10 });
  expectTypeOf(pages.getSnapshot().rows).toEqualTypeOf<readonly Post[]>();

  expectTypeOf<Post["author"]>().toEqualTypeOf<Id<"users">>();
  expectTypeOf<Post["editor"]>().toEqualTypeOf<Id<"users"> | null>();
  expectTypeOf<ResultOf<typeof api.echo>["Big"]>().toEqualTypeOf<bigint>();
  expectTypeOf<ResultOf<typeof api.echo>["$price"]>().toEqualTypeOf<string>();
}

function _wrongCalls(client: EddyClient, author: Id<"users">, post: Post) {
  // @ts-expect-error: no such function
  client.mutation(api.posts.create, { author, title: "" });
  // @ts-expect-error: an internal function
  client.query(api.posts.secret);
  // @ts-expect-error: a query is no mutation
  client.mutation(api.posts.home);
  // @ts-expect-error: a misspelled argument
  client.mutation(api.posts.add, { author, title: "", darft: true });
  // @ts-expect-error: a missing argument
  client.mutation(api.posts.add, { author });
  // @ts-expect-error: no arguments at all
  client.mutation(api.posts.add);
  // @ts-expect-error: an argument of the wrong type
  client.mutation(api.posts.add, { author, title: 1 });
  // @ts-expect-error: an id of another table
  client.mutation(api.posts.remove, { id: author });
  // @ts-expect-error: an argument to a function that takes none
  client.query(api.posts.home, { id: author });
  // @ts-expect-error: a query with no pages
  client.watchPages(api.posts.thread, { id: post._id });
  // @ts-expect-error: results are shared, so nobody may modify one
  post.title = "";
}
