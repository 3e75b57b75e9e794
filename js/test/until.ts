import type { Store } from "../src/index.js";

/** Resolves with the first snapshot that passes the test. */
export function until<T>(store: Store<T>, passes: (snapshot: T) => boolean): Promise<T> {
  return new Promise((resolve) => {
    const check = () => {
      if (!passes(store.getSnapshot())) return;
      resolve(store.getSnapshot());
      queueMicrotask(() => stop());
    };
    const stop = store.subscribe(check);
    check();
  });
}
