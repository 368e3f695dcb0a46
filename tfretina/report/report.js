"use strict";

const PAGE_SIZE = 60;
const BINS = 24;
const LISTED_NOTES = 8;
const STATES = ["failed", "flagged", "ok"];
const TITLES = { failed: "Failed", flagged: "Flagged", ok: "OK" };

const byId = (id) => document.getElementById(id);
const count = new Intl.NumberFormat("en").format;
const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 }).format;

const [labels, ...rows] = JSON.parse(byId("data").textContent);
const photos = rows.map(([name, failed, note, thumbnail, link, ...values]) => (
  { name, note, thumbnail, link, values, state: failed ? "failed" : note ? "flagged" : "ok" }
));
const columns = [...labels.keys()].filter((column) => photos.some((photo) => photo.values[column] !== null));
let listed = [];
let start = 0;

// Strings become text nodes, so a file name is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function term(label, value, className = "") {
  return element("div", { className }, element("dt", {}, label), element("dd", {}, value));
}

function showCounts() {
  byId("counts").append(term("Photos", count(photos.length)));
  for (const state of STATES) {
    const total = photos.filter((photo) => photo.state === state).length;
    byId("counts").append(term(TITLES[state], count(total), total ? state : ""));
    byId("show").append(new Option(TITLES[state], state));
  }
}

function showNotes() {
  const notes = new Map();
  for (const { note, state } of photos.filter((photo) => photo.note)) {
    for (const text of state === "failed" ? [note] : note.split("; ")) {
      notes.set(text, { text, state, total: (notes.get(text)?.total ?? 0) + 1 });
    }
  }
  for (const { text, state, total } of [...notes.values()].sort((a, b) => b.total - a.total).slice(0, LISTED_NOTES)) {
    byId("notes").append(element("li", {}, element("b", { className: state }, `${count(total)} ${state}`), text));
  }
}

function chart(column) {
  const values = Float64Array.from(photos.map((photo) => photo.values[column]).filter((v) => v !== null)).sort();
  // The outer bars take in the extremes, so that one odd photo cannot squeeze the rest into a single bar.
  const extremes = Math.floor(values.length / 500);
  const [low, high] = [values[extremes], values.at(-1 - extremes)];
  const totals = new Array(BINS).fill(0);
  for (const value of values) {
    const place = high > low ? (value - low) / (high - low) : 0.5;
    totals[Math.min(Math.max(Math.floor(place * BINS), 0), BINS - 1)] += 1;
  }
  const bars = totals.map((total) => element("div", {
    title: `${count(total)} of ${count(values.length)}`,
    style: `height: ${total && Math.max(100 * total / Math.max(...totals), 2)}%`,
  }));
  const median = (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
  const ends = [`${low > values[0] ? "≤" : ""}${number(low)}`, `${high < values.at(-1) ? "≥" : ""}${number(high)}`];
  return element("figure", {},
    element("figcaption", {}, labels[column], element("span", {}, `median ${number(median)}, n\u00a0=\u00a0${count(values.length)}`)),
    element("div", { className: "bars" }, ...bars),
    element("div", { className: "axis" }, ...ends.map((text) => element("span", {}, text))));
}

function card(photo) {
  const picture = photo.thumbnail
    ? element("img", { loading: "lazy", src: photo.thumbnail, alt: `The vessels of ${photo.name}` })
    : element("div", { className: "missing" }, "No picture");
  const figures = columns.filter((column) => photo.values[column] !== null).map((column) => (
    term(labels[column], number(photo.values[column]), String(column) === byId("sort").value ? "sorted" : "")
  ));
  return element("article", {},
    photo.link ? element("a", { href: photo.link, target: "_blank" }, picture) : picture,
    element("h3", {}, photo.name),
    photo.state === "ok" ? "" : element("p", { className: photo.state }, `${TITLES[photo.state]}: ${photo.note}`),
    element("dl", {}, ...figures));
}

function comparison(sort, order) {
  if (sort === "state") return (a, b) => order * (STATES.indexOf(a.state) - STATES.indexOf(b.state));
  if (sort === "name") {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    return (a, b) => order * compare(a.name, b.name);
  }
  // Photos without the figure come last in either order.
  return ({ values: { [sort]: a } }, { values: { [sort]: b } }) => (a === null) - (b === null) || order * (a - b);
}

function showPage(first) {
  start = first;
  const shown = listed.slice(start, start + PAGE_SIZE);
  byId("gallery").replaceChildren(...shown.map(card));
  byId("range").textContent = shown.length
    ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(listed.length)}`
    : "No photo matches";
  byId("previous").disabled = start === 0;
  byId("next").disabled = start + PAGE_SIZE >= listed.length;
}

function showPhotos() {
  const fold = (text) => text.normalize().toLowerCase();
  const [wanted, state] = [fold(byId("find").value.trim()), byId("show").value];
  listed = photos
    .filter((photo) => (!state || photo.state === state) && (!wanted || fold(`${photo.name}\n${photo.note}`).includes(wanted)))
    .sort(comparison(byId("sort").value, Number(byId("order").value)));
  showPage(0);
}

showCounts();
showNotes();
byId("distributions").hidden = !columns.length;
byId("charts").append(...columns.map(chart));
byId("sort").append(...columns.map((column) => new Option(labels[column], column)));
byId("controls").addEventListener("input", showPhotos);
for (const [id, step] of [["previous", -PAGE_SIZE], ["next", PAGE_SIZE]]) {
  byId(id).addEventListener("click", () => {
    showPage(start + step);
    byId("photos").scrollIntoView();
  });
}
// On a reload or a return, a browser restores the controls only after the script has run.
addEventListener("pageshow", (event) => event.persisted || showPhotos());
