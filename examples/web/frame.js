// From the photo to the network's input and back, as docs/mobile.md lays down.
// A canvas would be shorter, but its resize filter differs from browser to browser.

const SIDE_MULTIPLE = 32;
const MARGIN = 8;
const RIM_PIXELS = 2;

/** The working [width, height]: the field's own size, held within the model's range. */
export function workingSize({ width, height }, card) {
  const diameter = Math.max(width, height);
  const scale = Math.min(Math.max(diameter, card.min_size), card.max_size) / diameter;
  return [width, height].map((side) => Math.max(1, roundToEven((side * scale) / SIDE_MULTIPLE)) * SIDE_MULTIPLE);
}

const roundToEven = (value) => (value % 2 === 0.5 ? Math.floor(value) : Math.round(value));

/** RGB bytes of the field's box at the working size, black outside the field. `crop` is the box's ImageData. */
export function toWorking(crop, field, size) {
  const [width, height] = size.map((side) => side - 2 * MARGIN);
  let image = { data: crop.data, width: crop.width, height: crop.height, channels: 4 };
  while (image.width >= 2 * width && image.height >= 2 * height) {
    image = resize(image, image.width >> 1, image.height >> 1, Uint8ClampedArray, 3);
  }
  const { data } = resize(image, width, height, Uint8ClampedArray, 3);
  const [scaleX, scaleY] = [field.width / width, field.height / height];
  const outwards = (place, side) => place + (2 * place < side ? -RIM_PIXELS : RIM_PIXELS);
  const contains = (x, y) =>
    x >= 0 && y >= 0 && x < width && y < height &&
    field.contains(field.left + (x + 0.5) * scaleX - 0.5, field.top + (y + 0.5) * scaleY - 0.5);
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 3) {
      // The rim goes too. In a convex field, it is enough to look away from the middle.
      if (!contains(outwards(x, width), outwards(y, height))) data.fill(0, at, at + 3);
    }
  }
  const framed = new Uint8ClampedArray(3 * size[0] * size[1]);
  for (let y = 0; y < height; y++) {
    framed.set(data.subarray(3 * width * y, 3 * width * (y + 1)), 3 * (size[0] * (y + MARGIN) + MARGIN));
  }
  return framed;
}

/** The probabilities at the size of the field's box. */
export function toBox(framed, field, size) {
  const [width, height] = size.map((side) => side - 2 * MARGIN);
  const data = new Float32Array(width * height);
  for (let y = 0; y < height; y++) {
    const start = size[0] * (y + MARGIN) + MARGIN;
    data.set(framed.subarray(start, start + width), width * y);
  }
  return resize({ data, width, height, channels: 1 }, field.width, field.height, Float32Array, 1).data;
}

/** Bilinear, with half-pixel centres and no antialiasing. Keeps the first `channels` channels. */
function resize(image, width, height, ArrayType, channels) {
  const taps = (from, to, stride) =>
    Array.from({ length: to }, (_, index) => {
      const place = Math.min(Math.max(((index + 0.5) * from) / to - 0.5, 0), from - 1);
      return [Math.floor(place) * stride, Math.ceil(place) * stride, place % 1];
    });
  const columns = taps(image.width, width, image.channels);
  const [source, data] = [image.data, new ArrayType(width * height * channels)];
  let at = 0;
  for (const [above, below, down] of taps(image.height, height, image.width * image.channels)) {
    for (const [left, right, across] of columns) {
      for (let c = 0; c < channels; c++) {
        const upper = source[above + left + c] * (1 - across) + source[above + right + c] * across;
        const lower = source[below + left + c] * (1 - across) + source[below + right + c] * across;
        data[at++] = upper * (1 - down) + lower * down;
      }
    }
  }
  return { data, width, height, channels };
}
