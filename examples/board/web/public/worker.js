// Keeps a copy of the page's files, so that it opens with no network. The data is the client's job.

const CACHE = "board";
const FILES = ["/", "/app.js", "/style.css", "/icon.svg"];

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(FILES)));
});

self.addEventListener("fetch", (event) => {
  const { pathname } = new URL(event.request.url);
  if (FILES.includes(pathname)) event.respondWith(freshOrKept(pathname));
});

async function freshOrKept(path) {
  const cache = await caches.open(CACHE);
  const response = await fetch(path).catch(() => Response.error());
  if (!response.ok) return (await cache.match(path)) ?? response;
  await cache.put(path, response.clone());
  return response;
}
