// Where the retina is in a picture, from the overview network's map of it.

import { bilinear, boxWithin, pointInPhoto, sum, where, whole } from "./images.js";
import { boundsOf, regionsOf } from "./regions.js";
import { SMALLEST_SHARE } from "./rules.js";

const EVERYWHERE = { data: Float32Array.of(1), width: 1, height: 1, channels: 1 };

/** The field of view: its `box` in the photo, and its shape. */
class Field {
  /** `map` is the probability of the field, and covers the box `view` of the photo. */
  constructor(box, map, view) {
    Object.assign(this, { box, map, view, diameter: Math.max(box.width, box.height) });
  }

  /** The field within its box, resized. */
  mask(size) {
    const { box, map, view } = this;
    const [across, down] = [map.width / view.width, map.height / view.height];
    const [left, top] = [(box.left - view.left) * across, (box.top - view.top) * down];
    const part = { left, top, width: box.width * across, height: box.height * down };
    return where(bilinear(map, size, part), (value) => value >= 0.5);
  }
}

/** `picture` is what `lookAt(box)` gave for the whole photo. A picture with no retina is all field. */
export async function locateField(photo, picture, lookAt) {
  const field = fieldIn(picture.retina, whole(photo), photo);
  if (!field) return new Field(whole(photo), EVERYWHERE, whole(photo));
  const { left, top, width, height } = field.box;
  const room = 0.1 * field.diameter;
  const near = boxWithin(photo, [left - room, top - room, left + width + room, top + height + room]);
  // A small field covers too few of the map's pixels for an exact outline.
  const isSmall = 2 * near.width * near.height < photo.width * photo.height;
  return (isSmall && fieldIn((await lookAt(near)).retina, near, photo)) || field;
}

function fieldIn(retina, view, photo) {
  const found = where(retina, (value) => value >= 0.5);
  if (sum(found) < SMALLEST_SHARE * found.data.length) return null;
  const [region, ...others] = regionsOf(found);
  const map = { ...retina, data: retina.data.slice() };
  for (const [x, y] of others.flat()) map.data[y * map.width + x] = 0;
  fillHoles(map);
  const [left, top, right, bottom] = boundsOf(region).map((line, side) => edgeBeyond(map, region, line, side));
  const edges = [[left, top], [right, bottom]].flatMap((corner) => pointInPhoto(corner, map, view));
  return new Field(boxWithin(photo, edges.map((edge) => edge + 0.5)), map, view);
}

/** A reflection or a lesion may not look like retina, yet it is part of the field. */
function fillHoles(map) {
  for (const gap of regionsOf(where(map, (value) => value < 0.5))) {
    const [left, top, right, bottom] = boundsOf(gap);
    const isHole = left > 0 && top > 0 && right < map.width - 1 && bottom < map.height - 1;
    if (isHole) for (const [x, y] of gap) map.data[y * map.width + x] = 1;
  }
}

/** Where the map falls to a half beyond the region's outermost line on one side, to a fraction of a pixel. */
function edgeBeyond({ data, width, height }, region, line, side) {
  const [axis, sign] = [side % 2, side < 2 ? -1 : 1];
  if (line + sign < 0 || line + sign >= [width, height][axis]) return line + sign / 2;
  const reaches = region
    .filter((point) => point[axis] === line)
    .map(([x, y]) => y * width + x)
    .map((at) => (data[at] - 0.5) / (data[at] - data[at + sign * [1, width][axis]]));
  return line + sign * Math.max(...reaches);
}
