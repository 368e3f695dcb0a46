// Where the retina is in a picture, from the overview network's map of it.

import { bilinear, boxWithin, sum, where, whole } from "./images.js";
import { boundsOf, regionsOf } from "./regions.js";
import { CROP_STEPS, DISCS_ACROSS, SMALLEST_SHARE, SURE_DISC } from "./rules.js";

/** The box round the retina, from the map of the whole photo. It lies on the same coarse grid as `predict`'s. */
export function cropOf(retina, photo) {
  const [region] = partsOf(retina);
  if (!region) return whole(photo);
  const bounds = boundsOf(region);
  const [[left, right], [top, bottom]] = [photo.width, photo.height].map((side, axis) => {
    const [start, end] = [bounds[axis], bounds[axis + 2] + 1];
    const step = Math.ceil((end - start) / CROP_STEPS);
    return [Math.floor(start / step) - 1, Math.ceil(end / step) + 1].map((n) => (n * step * side) / retina.width);
  });
  return boxWithin(photo, [left, top, right, bottom]);
}

/** The field of view, from the map of that box. `mask(size)` covers the box. With no retina, all of it is field. */
export function fieldIn(retina, box) {
  const [region, ...others] = partsOf(retina);
  const map = { ...retina, data: retina.data.map((value) => (region ? value : 1)) };
  for (const [x, y] of others.flat()) map.data[y * map.width + x] = 0;
  fillHoles(map);
  return { box, mask: (size) => where(bilinear(map, size), (value) => value >= 0.5) };
}

/** Under 1 for a close-up: the box's share of a usual field's width, by the disc in the maps of the whole photo. */
export function spanOf(box, { disc, disc_centre: centre }, photo) {
  if (!centre.data.some((value) => value >= SURE_DISC)) return 1;
  const area = (sum(where(disc, (value) => value >= SURE_DISC)) / disc.data.length) * photo.width * photo.height;
  const diameter = Math.max(box.width, box.height);
  return diameter / Math.max(diameter, DISCS_ACROSS * Math.min(2 * Math.sqrt(area / Math.PI), diameter));
}

function partsOf(retina) {
  const found = where(retina, (value) => value >= 0.5);
  return sum(found) < SMALLEST_SHARE * found.data.length ? [] : regionsOf(found);
}

/** A reflection or a lesion may not look like retina, yet it is part of the field. */
function fillHoles(map) {
  for (const gap of regionsOf(where(map, (value) => value < 0.5))) {
    const [left, top, right, bottom] = boundsOf(gap);
    const isHole = left > 0 && top > 0 && right < map.width - 1 && bottom < map.height - 1;
    if (isHole) for (const [x, y] of gap) map.data[y * map.width + x] = 1;
  }
}
