// From a file to pixels. Browsers show what they can of a damaged file, so that is checked first.

import { blank } from "./images.js";
import { isDamagedJpeg } from "./jpeg.js";
import { Refusal } from "./refusal.js";
import { DAMAGED } from "./rules.js";

const MOST_MEGABYTES = 100;
const MOST_PIXELS = 4096 * 4096; // the largest canvas that iOS allows
const PNG_DEPTH_BYTE = 24;
const UNKNOWN_KIND = "This browser cannot read this kind of file. Choose a JPEG or PNG photo.";

/** {bitmap, photo}: the upright picture to show, and its RGB image. */
export async function readPhoto(file) {
  if (!file.size) throw new Refusal("The file is empty. Copy or export it again.");
  if (file.size > MOST_MEGABYTES * 1e6) {
    throw new Refusal(`The file is too large: the limit is ${MOST_MEGABYTES} MB. Scale it down.`);
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  const holds = (text, start) => [...text].every((letter, n) => bytes[start + n] === letter.charCodeAt(0));
  const [isJpeg, isPng] = [holds("\xff\xd8\xff", 0), holds("\x89PNG", 0)];
  const isCutPng = isPng && bytes.findLastIndex((_, at) => bytes[at] === 0x49 && holds("IEND", at)) < 0;
  if (isCutPng || (isJpeg && isDamagedJpeg(bytes))) throw new Refusal(DAMAGED);
  const bitmap = await createImageBitmap(file, { colorSpaceConversion: "none" }).catch(() => {
    throw new Refusal(isJpeg || isPng ? DAMAGED : UNKNOWN_KIND);
  });
  const photo = pixelsOf(bitmap);
  if (isPng && bytes[PNG_DEPTH_BYTE] === 16 && sharePast(photo, 64) < 0.01) {
    throw new Refusal("A browser drops the low bits, which hold this 16-bit photo. Save it with 8 bits a channel.");
  }
  return { bitmap, photo };
}

export function pixelsOf(bitmap) {
  const scale = Math.min(1, Math.sqrt(MOST_PIXELS / (bitmap.width * bitmap.height)));
  const [width, height] = [Math.floor(bitmap.width * scale), Math.floor(bitmap.height * scale)];
  const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  context.drawImage(bitmap, 0, 0, width, height);
  const [rgba, photo] = [context.getImageData(0, 0, width, height).data, blank({ width, height }, 3)];
  for (let from = 0, to = 0; from < rgba.length; from++) {
    if (from % 4 < 3) photo.data[to++] = rgba[from];
  }
  return photo;
}

const sharePast = ({ data }, level) => data.reduce((count, value) => count + (value >= level), 0) / data.length;
