// Saving and sharing a result.

import { element } from "./elements.js";
import { cleared, paint } from "./layers.js";
import { figuresOf, verdictOf } from "./words.js";

const [SIDE, PADDING, LINE_HEIGHT, FONT] = [1280, 32, 44, "30px system-ui, sans-serif"];
const WHITE = [255, 255, 255, 255];

export function offerToSave(file, result) {
  const stem = file.name.replace(/\.[^.]*$/, "");
  const sheet = () => fileOf(captioned(file.name, result), `${stem}-result.jpg`, "image/jpeg");
  element("save").onclick = async () => download(await sheet());
  element("save-mask").onclick = async () => download(await fileOf(maskOf(result), `${stem}-mask.png`, "image/png"));
  element("save-photo").onclick = () => download(file);
  element("share").hidden = !navigator.canShare?.({ files: [new File([], "result.jpg", { type: "image/jpeg" })] });
  element("share").onclick = async () => {
    const picture = await sheet();
    await navigator.share({ files: [picture] }).catch((error) => error.name === "AbortError" || download(picture));
  };
}

export async function fileOf(canvas, name, type) {
  return new File([await canvas.convertToBlob({ type, quality: 0.92 })], name, { type });
}

function download(file) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // a phone first asks where to put it
}

/** White on black, as `tfretina predict` writes it. */
function maskOf(result) {
  const canvas = new OffscreenCanvas(1, 1);
  paint(canvas, result, (at) => result.vessels.data[at] && WHITE);
  const context = Object.assign(canvas.getContext("2d"), { globalCompositeOperation: "destination-over" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  return canvas;
}

/** The field with the layers that are switched on, above all that the page says of it. */
function captioned(name, result) {
  const [{ box }, canvas] = [result, new OffscreenCanvas(1, 1)];
  const scale = SIDE / Math.max(box.width, box.height);
  const place = [(SIDE - scale * box.width) / 2, 0, scale * box.width, Math.round(scale * box.height)];
  const figures = figuresOf(result).map((pair) => pair.join(": "));
  const texts = [name, verdictOf(result), ...figures, element("caution").textContent];
  const measuring = Object.assign(canvas.getContext("2d"), { font: FONT });
  const lines = texts.flatMap((text) => wrapped(text, measuring));
  const context = cleared(canvas, { width: SIDE, height: place[3] + 2 * PADDING + LINE_HEIGHT * lines.length });
  context.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { font: FONT, fillStyle: "white", textBaseline: "top", imageSmoothingQuality: "high" });
  const part = [box.left, box.top, box.width, box.height];
  context.drawImage(element("photo"), ...part, ...place);
  if (element("overlay").checked) context.drawImage(element("vessels"), ...part, ...place);
  if (element("landmarks").checked) context.drawImage(element("marks"), ...place);
  lines.forEach((line, n) => context.fillText(line, PADDING, place[3] + PADDING + LINE_HEIGHT * n, SIDE - 2 * PADDING));
  return canvas;
}

function wrapped(text, context) {
  const [first, ...words] = text.split(" ");
  const lines = [first];
  for (const word of words) {
    const fits = context.measureText(`${lines.at(-1)} ${word}`).width <= SIDE - 2 * PADDING;
    lines.push(fits ? `${lines.pop()} ${word}` : word);
  }
  return lines;
}
