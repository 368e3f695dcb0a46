// Finding the field of view in an ImageData: a short form of tfretina's `find_fov`.
// Points are [x, y], with pixel centres at whole numbers.

const range = (count) => Array.from({ length: count }, (_, index) => index);
const sorted = (values) => [...values].sort((a, b) => a - b);
const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const distance = (a, b) => Math.abs(a[0] - b[0]) + Math.abs(a[1] - b[1]) + Math.abs(a[2] - b[2]);

/** The field's box {left, top, width, height}, and `contains(x, y)` for points in that box. */
export function findField(image) {
  const rough = roughBounds(image);
  const rim = rough && fitRim(image, rough);
  const bounds = rim ? exactBounds(image, rim, rough) : (rough ?? [0, 0, image.width - 1, image.height - 1]);
  const [left, top, right, bottom] = bounds;
  const contains = (x, y) => {
    if (!rim) return true;
    const [dx, dy] = [x - rim.x, y - rim.y];
    const [u, v] = [rim.yy * dx - rim.xy * dy, rim.xx * dy - rim.xy * dx];
    return u * u + v * v <= (rim.xx * rim.yy - rim.xy ** 2) ** 2;
  };
  return { left, top, width: right - left + 1, height: bottom - top + 1, contains };
}

function colourAt({ data, width, height }, x, y) {
  [x, y] = [clamp(x, 0, width - 1), clamp(y, 0, height - 1)];
  const [across, down] = [x % 1, y % 1];
  const first = 4 * (Math.floor(y) * width + Math.floor(x));
  const row = (at) => data[at] + (across && across * (data[at + 4] - data[at]));
  return [first, first + 1, first + 2].map((at) =>
    Math.round(row(at) + (down && down * (row(at + 4 * width) - row(at)))),
  );
}

/** [left, top, right, bottom] of what differs from the corners, or null unless they are black, grey or white. */
function roughBounds(image) {
  const side = 128;
  const [stepX, stepY] = [image.width / side, image.height / side];
  const grid = range(side * side).map((at) =>
    colourAt(image, ((at % side) + 0.5) * stepX - 0.5, (Math.floor(at / side) + 0.5) * stepY - 0.5),
  );
  const corners = [0, side - 1, side * (side - 1), side * side - 1].map((at) => grid[at]);
  const surround = range(3).map((channel) => sorted(corners.map((colour) => colour[channel]))[1]);
  const distances = grid.map((colour) => distance(colour, surround));
  const cut = 0.15 * sorted(distances)[(side * side * 7) / 8];
  const isGrey = Math.max(...surround) - Math.min(...surround) < 32;
  if (!isGrey || sorted(corners.map((colour) => distance(colour, surround)))[2] >= cut) return null;
  const count = (at) => range(side).map((line) => range(side).filter((n) => distances[at(line, n)] > cut).length);
  const [left, right] = mainRun(count((line, n) => n * side + line));
  const [top, bottom] = mainRun(count((line, n) => line * side + n));
  return [left * stepX, top * stepY, right * stepX - 1, bottom * stepY - 1].map(Math.round);
}

/** Start and end of the unbroken run of filled lines round the fullest. Captions lie outside it. */
function mainRun(counts) {
  const most = Math.max(...counts);
  let [start, end] = [counts.indexOf(most), counts.indexOf(most)];
  while (counts[start - 1] > 0.05 * most) start--;
  while (counts[end] > 0.05 * most) end++;
  return [start, end];
}

/** The ellipse {x, y, xx, xy, yy} along the rim: its centre, and the matrix that makes it of a unit circle. */
function fitRim(image, [left, top, right, bottom]) {
  const radius = Math.max(right - left, bottom - top) / 2;
  const rim = { x: (left + right) / 2, y: (top + bottom) / 2, xx: radius, xy: 0, yy: radius };
  let support = 0;
  for (const step of [radius / 40, radius / 100, radius / 200, ...Array(3).fill(precision(radius))]) {
    for (const key in rim) rim[key] = Math.round(rim[key]); // so that the result does not depend on the guess
    const probes = range(96).map((index) => {
      const [ux, uy] = [Math.cos((index * Math.PI) / 48), Math.sin((index * Math.PI) / 48)];
      const outward = [rim.yy * ux - rim.xy * uy, rim.xx * uy - rim.xy * ux];
      const [nx, ny] = outward.map((part) => part / Math.hypot(...outward));
      const point = [rim.x + rim.xx * ux + rim.xy * uy, rim.y + rim.xy * ux + rim.yy * uy];
      const moves = [nx, ny, nx * ux + ny * uy, nx * ux - ny * uy, nx * uy + ny * ux];
      return { moves, offset: edgeOffset(image, point, [nx, ny], step) };
    });
    const fit = robustFit(probes, [0.01, 0.01, 0.01, 0.3, 0.3]);
    const [x, y, grow, stretch, shear] = fit.shift.map((part) => part * step);
    const change = { x, y, xx: grow + stretch, xy: shear, yy: grow - stretch };
    for (const key in rim) rim[key] += change[key];
    support = fit.support;
  }
  // The field ends at the outermost pixel centres, within the edge.
  return support > 0.2 ? { ...rim, xx: rim.xx - 0.75, yy: rim.yy - 0.75 } : null;
}

const precision = (radius) => Math.max(1, Math.round(radius / 400));

/** The rim's bounds, moved in wherever the camera cuts the field with a straight edge. */
function exactBounds(image, rim, rough) {
  const centre = [rim.x, rim.y];
  const reach = [Math.hypot(rim.xx, rim.xy), Math.hypot(rim.yy, rim.xy)];
  const [coarse, fine] = [Math.max(image.width, image.height) / 384, precision((rim.xx + rim.yy) / 2)];
  return rough.map((roughEnd, side) => {
    const [axis, sign] = [side % 2, side < 2 ? -1 : 1];
    const last = [image.width, image.height][axis] - 1;
    const onAxes = (across, along) => (axis ? [along, across] : [across, along]);
    const probe = (across, along, step) =>
      edgeOffset(image, onAxes(across, centre[1 - axis] + along), onAxes(sign, 0), step);
    const rimEnd = clamp(centre[axis] + sign * reach[axis], 0, last);
    let end = rimEnd;
    for (const guess of [rimEnd - sign * 6 * coarse, rimEnd - sign * 18 * coarse, roughEnd]) {
      const offset = probe(guess, 0, coarse);
      let [cut, tilt, support] = [guess + sign * coarse * offset, 0, 0];
      if (offset === null || sign * (end - cut) < 2 * fine) continue;
      const halfChord = Math.sqrt(Math.max(reach[axis] ** 2 - (cut - centre[axis]) ** 2, 0));
      for (const step of [coarse, fine]) {
        const places = range(32).map((n) => n / 15.5 - 1);
        const probes = places.map((at) => ({ moves: [1, at], offset: probe(cut + tilt * at, halfChord * at, step) }));
        const fit = robustFit(probes, [0.001, 0.001]);
        [cut, tilt, support] = [cut + sign * step * fit.shift[0], tilt + sign * step * fit.shift[1], fit.support];
      }
      const outermost = cut + sign * (Math.abs(tilt) - 0.5);
      if (support >= 0.7 && sign * (end - outermost) > 2 * fine) end = outermost;
    }
    return Math.round(end);
  });
}

/** How many steps along the normal the strongest edge lies, or null if there is no clear one. */
function edgeOffset(image, [x, y], [nx, ny], step) {
  if (Math.min(x, y, image.width - 1 - x, image.height - 1 - y) <= 1) return null;
  const colours = range(25).map((n) => colourAt(image, x + (n - 12) * step * nx, y + (n - 12) * step * ny));
  const at = (n) => colours[24 - Math.abs(24 - Math.abs(n))]; // mirrored at the ends
  const pair = (n) => range(3).map((channel) => (at(n)[channel] + at(n + 1)[channel]) / 2);
  const slopes = range(25).map((n) => distance(pair(n + 1), pair(n - 2)));
  const steepest = Math.max(...slopes);
  // The edge is where its slope dies away outside.
  const foot = slopes.findIndex((slope, n) => n > slopes.indexOf(steepest) && slope < steepest / 4);
  if (foot < 0 || steepest <= Math.max(3, 0.1 * slopes.reduce((sum, slope) => sum + slope))) return null;
  return foot - 14 + (slopes[foot] - steepest / 4) / (slopes[foot - 1] - slopes[foot]);
}

/** The shift of the parameters that meets most of the probes' offsets, and the share that it meets. */
function robustFit(probes, stiffness) {
  const seen = probes.filter(({ offset }) => offset !== null);
  const shift = stiffness.map(() => 0);
  const miss = ({ moves, offset }) => offset - dot(moves, shift);
  for (const tolerance of [6, 3, 1.5, 1]) {
    const weights = seen.map((probe) => 1 / (1 + (miss(probe) / tolerance) ** 2) ** 2);
    // Weighted least squares, one parameter at a time.
    for (const n of range(40 * shift.length).map((turn) => turn % shift.length)) {
      const pull = dot(weights, seen.map((probe) => probe.moves[n] * miss(probe))) - stiffness[n] * shift[n];
      shift[n] += pull / (dot(weights, seen.map(({ moves }) => moves[n] ** 2)) + stiffness[n]);
    }
  }
  return { shift, support: seen.filter((probe) => Math.abs(miss(probe)) < 1.5).length / probes.length };
}
