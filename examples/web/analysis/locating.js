// Where the retina is in a picture, from the overview network's map of it.

import { bilinear, boxWithin, clamp, sum, where, whole } from "./images.js";
import { boundsOf, regionsOf } from "./regions.js";
import { CROP_MARGIN, CROP_STEPS, DISCS_ACROSS, SMALLEST_SHARE, SURE_DISC } from "./rules.js";

/** The box round the retina, from the map of the whole photo. `predict` takes the same steps, to the same pixel. */
export function cropOf(retina, photo) {
  const [region] = partsOf(retina);
  if (!region) return whole(photo);
  const bounds = boundsOf(region);
  const rough = [photo.width, photo.height].map((side, axis) => {
    const [start, end] = [bounds[axis], bounds[axis + 2] + 1];
    const [step, cell] = [Math.ceil((end - start) / CROP_STEPS), side / retina.width];
    const onGrid = [Math.floor(start / step) - 1, Math.ceil(end / step) + 1];
    const [from, to] = onGrid.map((n) => clamp(Math.round(n * step * cell), 0, side));
    const depth = Math.min(Math.ceil(3 * step * cell), to - from);
    return { from, to, startDepth: start > 0 ? depth : 0, endDepth: end < retina.width ? depth : 0 };
  });
  const [[left, right], [top, bottom]] = rough.map(({ from, to, startDepth, endDepth }, axis) => {
    const other = rough[1 - axis];
    const lines = [2, 3].map((fifths) => other.from + Math.floor(((other.to - other.from) * fifths) / 5));
    const index = (line, place) => 3 * (axis ? place * photo.width + line : line * photo.width + place);
    const edge = (depth, placeAt) => firstEdge(photo.data, lines, depth, (line, n) => index(line, placeAt(n)));
    return [from + edge(startDepth, (n) => from + n), to - edge(endDepth, (n) => to - 1 - n)];
  });
  const margin = Math.floor(CROP_MARGIN * Math.max(right - left, bottom - top));
  return boxWithin(photo, [left - margin, top - margin, right + margin, bottom + margin]);
}

/** How far along some lines of pixels the first strong step in colour lies. `indexOf` finds a line's nth pixel. */
function firstEdge(rgb, [first, last], depth, indexOf) {
  const steps = new Array(Math.max(depth, 1)).fill(0);
  for (let line = first; line <= last; line++) {
    for (let n = 1; n < depth; n++) {
      const [here, before] = [indexOf(line, n), indexOf(line, n - 1)];
      const step = [0, 1, 2].reduce((total, c) => total + Math.abs(rgb[here + c] - rgb[before + c]), 0);
      steps[n] = Math.max(steps[n], step);
    }
  }
  const strongest = Math.max(...steps);
  return steps.findIndex((step) => 2 * step >= strongest);
}

/** The field of view, from the map of that box. `mask(size)` covers the box. With no retina, all of it is field. */
export function fieldIn(retina, box) {
  const [region, ...others] = partsOf(retina);
  const map = { ...retina, data: retina.data.map((value) => (region ? value : 1)) };
  for (const [x, y] of others.flat()) map.data[y * map.width + x] = 0;
  fillHoles(map);
  return { box, mask: (size) => where(bilinear(map, size), (value) => value >= 0.5) };
}

/** Under 1 for a close-up: the box's share of a usual field's width, by the disc in the map of the whole photo. */
export function spanOf(box, disc, photo) {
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
