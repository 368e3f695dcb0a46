// The distributions: of the headline figures, and of any figure by group.

const BINS = 20;
const LISTED_GROUPS = 24;

const medianOf = (sorted) => (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;

function knownSorted(values) {
  const sorted = values.slice().sort(); // NaN comes last
  return sorted.subarray(0, sorted.findLastIndex((value) => !Number.isNaN(value)) + 1);
}

// The outer bars take in the extremes, so that one odd photo cannot squeeze the rest into a single bar.
function scaleOf(sorted) {
  const extremes = Math.floor(sorted.length / 500);
  const [low, high] = [sorted[extremes], sorted.at(-1 - extremes)];
  const binOf = (value) => Math.min(Math.max(Math.floor(BINS * (high > low ? (value - low) / (high - low) : 0.5)), 0), BINS - 1);
  return { binOf, ends: [`${low > sorted[0] ? "≤" : ""}${number(low)}`, `${high < sorted.at(-1) ? "≥" : ""}${number(high)}`] };
}

function axis(scale) {
  return element("div", { className: "axis" }, ...scale.ends.map((text) => element("span", {}, text)));
}

function bars(figure, sorted, scale, filter = {}) {
  const bins = Array.from({ length: BINS }, () => ({ total: 0 }));
  for (const value of sorted) {
    const bin = bins[scale.binOf(value)];
    bin.total += 1;
    bin.from ??= value;
    bin.to = value;
  }
  const most = Math.max(...bins.map((bin) => bin.total));
  return element("div", { className: "bars" }, ...bins.map(({ total, from, to }) => {
    if (!total) return element("span", {});
    const title = `${count(total)} from ${number(from)} to ${number(to)}`;
    const range = { ...filter, figure: figure.name, from: from.toPrecision(9), to: to.toPrecision(9), sort: figure.name };
    // Hundreds of bars would stand between a keyboard and the photos, which can be sorted to the same end.
    return filterButton(range, { title, tabIndex: -1 }, element("span", { style: `height: ${100 * total / most}%` }));
  }));
}

function summaryOf(sorted) {
  return sorted.length ? `median ${number(medianOf(sorted))}, n\u00a0=\u00a0${count(sorted.length)}` : "no figures";
}

function chart(figure) {
  const sorted = knownSorted(figure.values);
  const scale = scaleOf(sorted);
  return element("figure", {},
    element("figcaption", { title: figure.about }, figure.label, element("small", {}, summaryOf(sorted))),
    bars(figure, sorted, scale),
    axis(scale));
}

function showCharts() {
  byId("distributions").hidden = !headlines.length;
  byId("charts").append(...headlines.map(chart));
}

function groupsBy(grouping) {
  const groups = new Map();
  for (const photo of photos) {
    const name = GROUPINGS[grouping].of(photo);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(photo);
  }
  return [...groups];
}

function groupRow(figure, scale, filter, members) {
  const { values } = figure;
  const sorted = knownSorted(new Float32Array(members.map((photo) => values[photo.row])));
  const totals = ["gradable", "ungradable", "ungraded", "failed"].map((show) => {
    const total = members.filter(hasState(show)).length;
    return total ? filterButton({ ...filter, show }, { className: show }, `${count(total)} ${STATES[show].toLowerCase()}`) : "";
  });
  const name = filterButton(filter, { className: "name" }, filter.group);
  return element("div", { className: "group" },
    element("div", {}, name, element("div", { className: "totals" }, ...totals), element("small", {}, summaryOf(sorted))),
    bars(figure, sorted, scale, filter));
}

function showGroups() {
  const [figure, grouping] = [figures.get(control("compare").value), control("by").value];
  const scale = scaleOf(knownSorted(figure.values));
  const groups = groupsBy(grouping).sort(([, a], [, b]) => b.length - a.length);
  const listed = groups.slice(0, LISTED_GROUPS).sort(([a], [b]) => byName(a, b));
  const cut = `These are the ${LISTED_GROUPS} largest of ${count(groups.length)} groups. Find lists the photos of any folder.`;
  byId("groups").replaceChildren(
    ...listed.map(([group, members]) => groupRow(figure, scale, { grouping, group }, members)),
    element("div", { className: "group" }, element("small", {}, figure.about), axis(scale)),
    groups.length > listed.length ? element("p", { className: "hint" }, cut) : "");
}

function offerGroups() {
  const differs = (of, other) => photos.some((photo) => of(photo) !== other(photo));
  for (const [grouping, { label, of }] of Object.entries(GROUPINGS)) {
    const first = photos.length && of(photos[0]);
    const isRepeat = grouping === "folder" && !differs(of, GROUPINGS.subfolder.of);
    if (differs(of, () => first) && !isRepeat) control("by").append(new Option(label, grouping));
  }
  byId("comparison").hidden = !figures.size || !control("by").length;
  if (!byId("comparison").hidden) watch(["compare", "by"], showGroups);
}
