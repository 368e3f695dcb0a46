// The working frame: the field of view cut out and brought to the scale that a network knows.

import { blank, crop, erode, resize } from "./images.js";
import { MARGIN, RIM_PIXELS, SIDE_MULTIPLE } from "./rules.js";

const roundToEven = (value) => (value % 2 === 0.5 ? Math.floor(value) : Math.round(value));

/** The field at this size, less its rim, into which resizing mixes the surround. */
export const withoutRim = (field, size) => erode(field.mask(size), RIM_PIXELS);

/** Runs a network on images of the field's box, whose channels it takes in turn. Gives its map of that box. */
export async function runOnField(network, field, images) {
  const size = workingSize(field, network.card);
  const inner = { left: MARGIN, top: MARGIN, width: size.width - 2 * MARGIN, height: size.height - 2 * MARGIN };
  const input = framed(images.map((image) => resize(image, inner)), withoutRim(field, inner), inner, size);
  const [map] = Object.values(await network.run(input));
  return crop(map, inner);
}

/** The box's own size, held within the network's range, and less for a close-up. */
function workingSize({ box, span }, card) {
  const diameter = Math.max(box.width, box.height);
  const scale = Math.min(Math.max(diameter, card.min_size), span * card.max_size) / diameter;
  const side = (length) => Math.max(1, roundToEven((length * scale) / SIDE_MULTIPLE)) * SIDE_MULTIPLE;
  return { width: side(box.width), height: side(box.height) };
}

/** The images' channels side by side at `place` in a black frame, and black wherever they are not `inside`. */
function framed(images, inside, place, size) {
  const frame = blank(size, images.reduce((count, image) => count + image.channels, 0));
  for (let y = 0, at = 0; y < place.height; y++) {
    for (let x = 0; x < place.width; x++, at++) {
      if (!inside.data[at]) continue;
      let to = frame.channels * ((place.top + y) * size.width + place.left + x);
      for (const { data, channels } of images) {
        for (let c = 0; c < channels; c++) frame.data[to++] = data[at * channels + c];
      }
    }
  }
  return frame;
}
