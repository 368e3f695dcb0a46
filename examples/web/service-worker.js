// Answers from the network, so that a new version shows at once, or else from the copy that offline.js keeps.

const PATIENCE_MS = 3000;

// Whether the page itself came from the copy. Its files then do too, without each waiting for a weak signal.
let isOffline = false;

async function answer(request) {
  const isPage = request.mode === "navigate";
  const address = request.url.replace(/\/index\.html(?=$|[?#])/, "/");
  const copy = await (await caches.open(registration.scope)).match(address, { ignoreSearch: true, ignoreVary: true });
  if (!copy) return fetch(request);
  if (isOffline && !isPage) return copy;
  const patience = new Promise((resolve) => isPage && setTimeout(resolve, PATIENCE_MS));
  const fresh = await Promise.race([fetch(request, { cache: "no-cache" }).catch(() => null), patience]);
  if (isPage) isOffline = !fresh?.ok;
  return fresh?.ok ? fresh : copy;
}

addEventListener("install", () => skipWaiting());
addEventListener("fetch", (event) => event.respondWith(answer(event.request)));
