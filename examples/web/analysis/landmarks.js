// The optic disc, the fovea and the side of the eye, in the photo's pixels.

import { boxWithin, clamp, pointInMap, pointInPhoto, where } from "./images.js";
import { boundsOf, centreOf, regionNear } from "./regions.js";
import { CLOSE_UP } from "./rules.js";

/** The centre of the highest hill, by its upper half, of a map that covers `box`. Null if it is out of view. */
export function peakOf(heat, box) {
  const top = heat.data.reduce((best, value, at) => (value > heat.data[best] ? at : best), 0);
  if (heat.data[top] < heat.threshold) return null;
  const half = heat.data[top] / 2;
  const hill = regionNear(where(heat, (value) => value > half), [top % heat.width, Math.floor(top / heat.width)], 0);
  return pointInPhoto(centreOf(hill, ([x, y]) => heat.data[y * heat.width + x] - half), heat, box);
}

/** A circle {centre, diameter} with the disc's area, or null unless it is seen both in the field and close up. */
export async function findDisc(photo, field, closeUp, lookAt) {
  const centre = peakOf(closeUp.disc_centre, field.box);
  // An exudate elsewhere may be as bright, and larger.
  const discIn = (map, box, threshold) =>
    regionNear(where(map, (value) => value >= threshold), pointInMap(centre, map, box), 0.03 * map.height);
  const far = centre && discIn(closeUp.disc, field.box, 0.25);
  if (!far) return null;
  const [left, top, right, bottom] = boundsOf(far.map((point) => pointInPhoto(point, closeUp.disc, field.box)));
  const side = Math.max(16, CLOSE_UP * Math.max(right - left, bottom - top));
  const [width, height] = [Math.min(side, photo.width), Math.min(side, photo.height)];
  const x = clamp((left + right - width) / 2, 0, photo.width - width);
  const y = clamp((top + bottom - height) / 2, 0, photo.height - height);
  const box = boxWithin(photo, [x, y, x + width, y + height]);
  const { disc } = await lookAt(box);
  const near = discIn(disc, box, disc.threshold);
  if (!near) return null;
  const area = (near.length / disc.data.length) * box.width * box.height;
  return { centre: pointInPhoto(centreOf(near), disc, box), diameter: 2 * Math.sqrt(area / Math.PI) };
}

/** Whether anything can be made out at this point. `usable` covers the field's box. */
export function isVisible(point, usable, field) {
  const [x, y] = pointInMap(point, usable, field.box).map(Math.round);
  return usable.data[clamp(y, 0, usable.height - 1) * usable.width + clamp(x, 0, usable.width - 1)] >= 0.25;
}

/** In an upright photo of a right eye, the disc lies to the right of the fovea. */
export function sideOf(disc, fovea) {
  if (!disc || !fovea) return null;
  const [across, down] = [disc.centre[0] - fovea[0], disc.centre[1] - fovea[1]];
  if (Math.abs(across) <= Math.max(Math.abs(down), disc.diameter)) return null;
  return across > 0 ? "R" : "L";
}
