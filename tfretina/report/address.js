// What the reader has chosen. It is kept in the address, so that a reload, Back and a link all find the place.

const NO_FILTER = { show: "all", find: "", note: "", grouping: "", group: "", figure: "", from: "", to: "" };
const DEFAULTS = { ...NO_FILTER, sort: "state", order: "1", page: "1", photo: "", hide: "", compare: "", by: "" };

const chosen = { ...DEFAULTS };
const watchers = [];

// Calls `show` at the start, and whenever one of these choices changes.
function watch(keys, show) {
  watchers.push({ keys, show, seen: null });
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const key in DEFAULTS) chosen[key] = given.get(key) ?? DEFAULTS[key];
  for (const watcher of watchers) {
    const now = JSON.stringify(watcher.keys.map((key) => chosen[key]));
    if (now !== watcher.seen) watcher.show();
    watcher.seen = now;
  }
}

// A step is a change that Back undoes.
function choose(changes, { isStep = false } = {}) {
  const choices = Object.entries({ ...chosen, ...changes }).filter(([key, value]) => String(value) !== DEFAULTS[key]);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(choices)}`);
  readAddress();
}

// A button that lists just the photos that it counts.
function filterButton(filter, properties, ...children) {
  const onclick = () => {
    choose({ ...NO_FILTER, ...filter, page: 1 }, { isStep: true });
    byId("photos").scrollIntoView();
  };
  return element("button", { ...properties, onclick }, ...children);
}
