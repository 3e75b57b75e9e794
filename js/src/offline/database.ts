export interface Tables {
  /** Rows of {subject, write}, keyed in the order added. */
  writes: IDBObjectStore;
  /** Rows of {subject, key, value, savedAt}. */
  results: IDBObjectStore;
}

/** Runs `work` in a transaction, and returns its request's result once that has committed. */
export type Transact = <T>(work: (tables: Tables) => IDBRequest<T> | undefined) => Promise<T | undefined>;

/** Opens the database on first use. Each transaction spans both tables, so all run in the order asked. */
export function openDatabase(name: string): Transact {
  let opening: Promise<IDBDatabase> | undefined;

  const open = () =>
    new Promise<IDBDatabase>((resolve, reject) => {
      const request = indexedDB.open(name, 1);
      request.onupgradeneeded = () => {
        const writes = request.result.createObjectStore("writes", { autoIncrement: true });
        writes.createIndex("subject", "subject");
        writes.createIndex("receipt", ["write.clientId", "write.seq"]);
        request.result.createObjectStore("results", { keyPath: ["subject", "key"] }).createIndex("savedAt", "savedAt");
      };
      request.onerror = () => reject(request.error);
      request.onsuccess = () => {
        const database = request.result;
        // Another tab may be deleting the database, or the browser may have closed it.
        database.onversionchange = database.onclose = () => {
          database.close();
          opening = undefined;
        };
        resolve(database);
      };
    });

  return async (work) => {
    opening ??= open();
    const transaction = (await opening).transaction(["writes", "results"], "readwrite");
    const request = work({ writes: transaction.objectStore("writes"), results: transaction.objectStore("results") });
    return new Promise((resolve, reject) => {
      transaction.oncomplete = () => resolve(request?.result);
      transaction.onabort = () => reject(transaction.error);
    });
  };
}
