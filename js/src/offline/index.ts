// Tabs share the outbox with no lock or leader. Each sends every stored write of its user, in
// order, and the server's receipts see to it that each is applied once.

import type { OfflineStorage } from "../storage.js";
import { openDatabase } from "./database.js";

export interface IndexedDbOptions {
  /** How many of the latest results to keep, to show on a start with no network. Default: none. */
  keepResults?: number;
}

/** A busy result is copied to disk at most this often. */
const SAVE_INTERVAL_MS = 500;

/** IndexedDB has no null key. */
const ownerOf = (subject: string | null) => subject ?? 0;

/** Returns storage in the IndexedDB database of that name. Use one name for each Eddy database. */
export function indexedDbStorage(name: string, { keepResults = 0 }: IndexedDbOptions = {}): OfflineStorage {
  const transact = openDatabase(name);
  const unsaved = new Map<string, { subject: string | 0; key: string; value: unknown }>();
  let nextSave: Promise<void> | undefined;

  async function saveResults(): Promise<void> {
    const rows = [...unsaved.values()];
    unsaved.clear();
    nextSave = undefined;
    await transact(({ results }) => {
      for (const row of rows) {
        if (row.value === undefined) results.delete([row.subject, row.key]);
        else results.put({ ...row, savedAt: Date.now() });
      }
      const oldestFirst = results.index("savedAt").getAllKeys();
      oldestFirst.onsuccess = () => {
        for (const key of oldestFirst.result.slice(0, -keepResults)) results.delete(key);
      };
      return undefined;
    });
  }

  return {
    async addWrite(subject, write) {
      await transact(({ writes }) => writes.add({ subject: ownerOf(subject), write }));
    },
    async removeWrite({ clientId, seq }) {
      await transact(({ writes }) => {
        const found = writes.index("receipt").getKey([clientId, seq]);
        found.onsuccess = () => found.result !== undefined && writes.delete(found.result);
        return found;
      });
    },
    async loadWrites(subject) {
      const rows = await transact(({ writes }) => writes.index("subject").getAll(ownerOf(subject)));
      return (rows ?? []).map((row) => row.write);
    },
    async saveResult(subject, key, value) {
      if (keepResults === 0) return;
      unsaved.set(JSON.stringify([subject, key]), { subject: ownerOf(subject), key, value });
      // Whoever starts the save hears of its failure, so that it is reported once.
      if (nextSave) return;
      nextSave = new Promise((resolve) => setTimeout(resolve, SAVE_INTERVAL_MS)).then(saveResults);
      await nextSave;
    },
    async loadResult(subject, key) {
      if (keepResults === 0) return undefined;
      const row =
        unsaved.get(JSON.stringify([subject, key])) ??
        (await transact(({ results }) => results.get([ownerOf(subject), key])));
      return row?.value;
    },
    async clearResults(subject) {
      const owner = ownerOf(subject);
      for (const [id, row] of unsaved) if (row.subject === owner) unsaved.delete(id);
      // An array sorts after every string, so this range holds all of the owner's keys.
      await transact(({ results }) => results.delete(IDBKeyRange.bound([owner], [owner, []])));
    },
  };
}
