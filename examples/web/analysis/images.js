// Cropping, resizing and filtering. A canvas would be shorter, but its filter differs from browser to browser.
// An image is {data, width, height, channels}, row by row. A box is {left, top, width, height}.
// A point is [x, y], with pixel centres at whole numbers.

const ONE = 2048; // in the weights of a resize

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const blank = ({ width, height }, channels = 1, ArrayType = Uint8Array) => ({
  data: new ArrayType(width * height * channels),
  width,
  height,
  channels,
});

export const whole = ({ width, height }) => ({ left: 0, top: 0, width, height });

/** The box between these edges, in whole pixels and within the image. */
export function boxWithin({ width, height }, [left, top, right, bottom]) {
  [left, top] = [clamp(Math.round(left), 0, width - 1), clamp(Math.round(top), 0, height - 1)];
  [right, bottom] = [clamp(Math.round(right), left + 1, width), clamp(Math.round(bottom), top + 1, height)];
  return { left, top, width: right - left, height: bottom - top };
}

/** Where a point of a map that covers `box` lies in the photo. */
export const pointInPhoto = ([x, y], map, box) => [
  box.left + ((x + 0.5) * box.width) / map.width - 0.5,
  box.top + ((y + 0.5) * box.height) / map.height - 0.5,
];

/** The reverse of `pointInPhoto`. */
export const pointInMap = ([x, y], map, box) => [
  ((x - box.left + 0.5) * map.width) / box.width - 0.5,
  ((y - box.top + 0.5) * map.height) / box.height - 0.5,
];

/** A mask of the pixels of a one-channel image for which `test(value, index)` holds. */
export function where(image, test) {
  const mask = blank(image);
  for (let at = 0; at < mask.data.length; at++) mask.data[at] = test(image.data[at], at) ? 1 : 0;
  return mask;
}

export function sum({ data }) {
  let total = 0;
  for (let at = 0; at < data.length; at++) total += data[at];
  return total;
}

export function crop(image, box) {
  const { channels } = image;
  const part = blank(box, channels, image.data.constructor);
  for (let y = 0; y < box.height; y++) {
    const start = channels * ((box.top + y) * image.width + box.left);
    part.data.set(image.data.subarray(start, start + channels * box.width), channels * box.width * y);
  }
  return part;
}

/** As `tfretina predict` resizes: bilinearly, after halving while the image is twice too large. */
export function resize(image, size) {
  while (image.width >= 2 * size.width && image.height >= 2 * size.height) {
    image = bilinear(image, { width: image.width >> 1, height: image.height >> 1 });
  }
  return bilinear(image, size);
}

/** With half-pixel centres and no antialiasing. */
export function bilinear(image, size) {
  const taps = (length, count, stride) =>
    Array.from({ length: count }, (_, index) => {
      const place = clamp(Math.fround(((index + 0.5) * length) / count - 0.5), 0, length - 1);
      const [low, high] = [Math.floor(place) * stride, Math.ceil(place) * stride];
      return { low, high, weight: Math.round(ONE * (place % 1)) };
    });
  const { data: source, channels } = image;
  const columns = taps(image.width, size.width, channels);
  const resized = blank(size, channels, source.constructor);
  const [{ data }, isFloat] = [resized, source instanceof Float32Array];
  let at = 0;
  for (const { low: above, high: below, weight: down } of taps(image.height, size.height, image.width * channels)) {
    for (let x = 0; x < columns.length; x++) {
      const { low: left, high: right, weight: across } = columns[x];
      for (let c = 0; c < channels; c++) {
        const upper = source[above + left + c] * (ONE - across) + source[above + right + c] * across;
        const lower = source[below + left + c] * (ONE - across) + source[below + right + c] * across;
        // Bytes are rounded as in OpenCV, since one level changes the mask of a smooth photo.
        data[at++] = isFloat
          ? (upper * (ONE - down) + lower * down) / ONE ** 2
          : ((((upper >> 4) * (ONE - down)) >> 16) + (((lower >> 4) * down) >> 16) + 2) >> 2;
      }
    }
  }
  return resized;
}

/** A Gaussian blur of one channel, mirrored at the edges. */
export function blur(image, deviation) {
  const reach = 4 * deviation;
  const weights = Array.from({ length: 2 * reach + 1 }, (_, n) => Math.exp(-(((n - reach) / deviation) ** 2) / 2));
  const total = sum({ data: weights });
  const blurRowsAndTranspose = ({ data, width, height }) => {
    const turned = blank({ width: height, height: width }, 1, Float32Array);
    for (let y = 0; y < height; y++) {
      for (let x = 0; x < width; x++) {
        let value = 0;
        for (let n = 0; n < weights.length; n++) {
          value += weights[n] * data[y * width + width - 1 - Math.abs(width - 1 - Math.abs(x + n - reach))];
        }
        turned.data[x * height + y] = value / total;
      }
    }
    return turned;
  };
  return blurRowsAndTranspose(blurRowsAndTranspose(image));
}

/** The mask less its outermost pixels. */
export function erode(mask, pixels) {
  const along = ({ data }, stride, length) =>
    where(mask, (_, at) => {
      const place = Math.floor(at / stride) % length;
      return place >= pixels && place < length - pixels && data[at - pixels * stride] && data[at + pixels * stride];
    });
  return along(along(mask, 1, mask.width), mask.width, mask.height);
}
