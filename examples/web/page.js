const MOST_PIXELS = 4096 * 4096; // the largest canvas that iOS allows
const VESSEL_COLOUR = [0, 255, 200, 255];

const element = (id) => document.getElementById(id);
const [photo, vessels] = [element("photo"), element("vessels")];

function show(state, message) {
  document.body.dataset.state = state;
  element("status").textContent = message;
  element("inputs").disabled = state === "busy" || state === "broken";
}

/** Awaits a step, and puts advice in the place of its error. */
async function advising(step, advice) {
  try {
    return await step();
  } catch (cause) {
    throw new Error(advice, { cause });
  }
}

async function load() {
  const { loadSegmenter } = await advising(
    () => import("./segmenter.js"),
    "LiteRT.js is missing. Run `npm install` in this page's folder.",
  );
  return advising(
    async () => loadSegmenter(await (await fetch("model.tflite")).arrayBuffer()),
    "Cannot load model.tflite. Run `tfretina export -o .` in this page's folder.",
  );
}

async function draw(file) {
  const bitmap = await advising(
    () => createImageBitmap(file, { colorSpaceConversion: "none" }),
    `This browser cannot read ${file.name}. Choose a JPEG or PNG photo.`,
  );
  const scale = Math.min(1, Math.sqrt(MOST_PIXELS / (bitmap.width * bitmap.height)));
  photo.width = vessels.width = Math.floor(bitmap.width * scale);
  photo.height = vessels.height = Math.floor(bitmap.height * scale);
  photo.getContext("2d", { willReadFrequently: true }).drawImage(bitmap, 0, 0, photo.width, photo.height);
  bitmap.close();
}

async function analyse(file, segment) {
  show("busy", "Finding the vessels…");
  await draw(file);
  await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume))); // lets the message appear
  const start = performance.now();
  const { mask, density } = await segment(photo);
  const seconds = (performance.now() - start) / 1000;
  const overlay = new ImageData(photo.width, photo.height);
  mask.forEach((isVessel, at) => isVessel && overlay.data.set(VESSEL_COLOUR, 4 * at));
  vessels.getContext("2d").putImageData(overlay, 0, 0);
  const doubt = density < 0.02 ? " That is very little: is this a sharp photo of a retina?" : "";
  show("done", `Vessels cover ${(100 * density).toFixed(1)}% of the field of view (${seconds.toFixed(1)} s).${doubt}`);
}

try {
  const segment = await load();
  element("inputs").addEventListener("change", async ({ target }) => {
    const [file] = target.files;
    target.value = ""; // so that the same file can be chosen again
    if (file) await analyse(file, segment).catch((error) => show("failed", error.message));
  });
  show("ready", "Take or choose a photo of the retina.");
} catch (error) {
  show("broken", error.message);
  console.error(error.cause);
}
