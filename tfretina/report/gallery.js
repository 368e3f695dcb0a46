// The photos that match the reader's choices, a page at a time.

const PAGE_SIZE = 60;
const CARD_FIGURES = ["quality", "usable_share", "avr", "density"];

let listed = [];

const fold = (text) => text.normalize().toLowerCase();

// The filters that only a click sets, each with the choice that lifts it.
function clickedFilters() {
  const [figure, grouping] = [figures.get(chosen.figure), GROUPINGS[chosen.grouping]];
  const [from, to] = [Math.fround(chosen.from), Math.fround(chosen.to)];
  return [
    chosen.note && {
      label: chosen.note,
      lift: { note: "" },
      test: (photo) => photo.outcome.notes.some((note) => note.kind === chosen.note),
    },
    grouping?.of && {
      label: `${grouping.label}: ${chosen.group}`,
      lift: { grouping: "", group: "" },
      test: (photo) => grouping.of(photo) === chosen.group,
    },
    figure && {
      label: `${figure.label} from ${number(from)} to ${number(to)}`,
      lift: { figure: "", from: "", to: "" },
      test: ({ row }) => figure.values[row] >= from && figure.values[row] <= to,
    },
  ].filter(Boolean);
}

function comparison(sort, order) {
  if (sort === "state") return (a, b) => order * (a.outcome.rank - b.outcome.rank || b.outcome.isWarned - a.outcome.isWarned);
  if (sort === "name") return (a, b) => order * byName(a.name, b.name);
  const { values } = figures.get(sort);
  // Photos without the figure come last in either order.
  return ({ row: a }, { row: b }) => Number.isNaN(values[a]) - Number.isNaN(values[b]) || order * (values[a] - values[b]) || 0;
}

function listPhotos() {
  const wanted = fold(chosen.find.trim());
  const isFound = ({ name, outcome }) => !wanted || fold([name, ...outcome.notes.map((note) => note.text)].join("\n")).includes(wanted);
  const filters = clickedFilters();
  const tests = [SELECTIONS[control("show").value].test, ...filters.map((filter) => filter.test), isFound];
  listed = photos
    .filter((photo) => tests.every((test) => test(photo)))
    .sort(comparison(control("sort").value, Number(control("order").value)));
  byId("filters").replaceChildren(...filters.map(({ label, lift }) => (
    element("button", { title: "Remove this filter", onclick: () => choose({ ...lift, page: 1 }) }, `${label} ×`)
  )));
}

function verdict({ state, notes }) {
  const texts = (type) => notes.filter((note) => note.type === type).map((note) => note.text).join("; ");
  const line = (type, label) => element("p", {}, element("b", { className: type }, label), texts(type) && `: ${texts(type)}`);
  return [line(state, STATES[state]), texts("warned") && line("warned", "Warnings")];
}

// The figure that the photos are sorted by is always among them.
function figureTerms(photo, shown, format) {
  const sorted = figures.get(chosen.sort);
  return [...new Set([...shown, sorted])].filter((figure) => figure && !Number.isNaN(figure.values[photo.row])).map((figure) => {
    const value = (figure === sorted ? exactly : format)(figure.values[photo.row]);
    return term(figure.label, value, { title: figure.about, className: figure === sorted ? "sorted" : "" });
  });
}

function nameParts({ name }) {
  const cut = name.lastIndexOf("/") + 1;
  return [element("small", {}, name.slice(0, cut)), name.slice(cut)];
}

function card(photo) {
  const thumbnail = addressOf(photo, "thumbnail");
  const picture = thumbnail
    ? element("img", { loading: "lazy", src: thumbnail, alt: "" })
    : element("span", { className: "missing" }, "No picture");
  const onclick = () => choose({ photo: photo.row + 1 }, { isStep: true });
  return element("article", { id: `row-${photo.row}` },
    element("button", { onclick, ariaLabel: `Open ${photo.name}` }, picture),
    element("h3", {}, ...nameParts(photo)),
    ...verdict(photo.outcome),
    element("dl", {}, ...figureTerms(photo, CARD_FIGURES.map((name) => figures.get(name)), number)));
}

function showPage() {
  const pages = Math.max(Math.ceil(listed.length / PAGE_SIZE), 1);
  const page = Math.min(Math.max(parseInt(chosen.page) || 1, 1), pages);
  const start = (page - 1) * PAGE_SIZE;
  const shown = listed.slice(start, start + PAGE_SIZE);
  byId("gallery").replaceChildren(...shown.map(card));
  byId("range").textContent = shown.length
    ? `${count(start + 1)} to ${count(start + shown.length)} of ${count(listed.length)}`
    : "No photo matches";
  Object.assign(byId("page"), { value: page, max: pages });
  byId("pages").textContent = count(pages);
  byId("previous").disabled = page === 1;
  byId("next").disabled = page === pages;
}

function turnPage(step) {
  choose({ page: (byId("page").valueAsNumber || 1) + step });
  byId("photos").scrollIntoView();
}

function setUpGallery() {
  const listing = [...Object.keys(NO_FILTER), "sort", "order"];
  watch(listing, listPhotos);
  watch([...listing, "page"], showPage);
  byId("previous").addEventListener("click", () => turnPage(-1));
  byId("next").addEventListener("click", () => turnPage(1));
  byId("page").addEventListener("change", () => turnPage(0));
}
