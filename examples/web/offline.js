// Keeping a copy of the page, from which service-worker.js answers when the network does not.

const FILES = `
  ./ style.css icon.png manifest.json build/litert.js
  analyser.js elements.js layers.js offline.js page.js result.js saving.js viewfinder.js words.js
  analysis/frame.js analysis/grading.js analysis/images.js analysis/jpeg.js analysis/landmarks.js
  analysis/locating.js analysis/networks.js analysis/reading.js analysis/refusal.js analysis/regions.js
  analysis/rules.js analysis/segmenter.js analysis/tflite.js analysis/worker.js
`.match(/\S+/g);

/** `networkFiles` are the models, and the build of LiteRT.js that this browser takes. */
export async function keepOffline(networkFiles) {
  const { scope } = await navigator.serviceWorker.register("service-worker.js");
  // All or nothing, so that the copy never mixes two versions.
  await (await caches.open(scope)).addAll([...FILES, ...networkFiles]);
  await navigator.serviceWorker.ready;
}
