// The connected parts of a mask. A region is a list of points.

/** The largest first. */
export function regionsOf({ data, width, height }) {
  const [left, regions] = [data.slice(), []];
  for (let seed = left.indexOf(1); seed >= 0; seed = left.indexOf(1, seed)) {
    const region = [];
    const take = (x, y) => {
      if (x < 0 || y < 0 || x >= width || y >= height || !left[y * width + x]) return;
      left[y * width + x] = 0;
      region.push([x, y]);
    };
    take(seed % width, Math.floor(seed / width));
    for (const [x, y] of region) {
      take(x - 1, y);
      take(x + 1, y);
      take(x, y - 1);
      take(x, y + 1);
    }
    regions.push(region);
  }
  return regions.sort((a, b) => b.length - a.length);
}

/** The region that holds the point or lies within `reach` of it, if any. */
export function regionNear(mask, [x, y], reach) {
  const regions = regionsOf(mask);
  const distances = regions.map((region) =>
    region.reduce((least, point) => Math.min(least, Math.hypot(point[0] - x, point[1] - y)), Infinity),
  );
  const least = Math.min(...distances);
  return least <= reach ? regions[distances.indexOf(least)] : undefined;
}

/** The outermost pixels: [left, top, right, bottom]. */
export function boundsOf(region) {
  const extreme = (pick, axis) => region.reduce((value, point) => pick(value, point[axis]), region[0][axis]);
  return [extreme(Math.min, 0), extreme(Math.min, 1), extreme(Math.max, 0), extreme(Math.max, 1)];
}

export function centreOf(region, weightOf = () => 1) {
  const total = (valueOf) => region.reduce((sum, point) => sum + weightOf(point) * valueOf(point), 0);
  return [0, 1].map((axis) => total((point) => point[axis]) / total(() => 1));
}
