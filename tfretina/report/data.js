// The photos and their figures, as contents.py packs them.

const STATES = { failed: "Failed", ungradable: "Ungradable", ungraded: "Not graded", gradable: "Gradable" };

const data = JSON.parse(byId("data").content.textContent);

// Notes that differ only in their numbers are of one kind.
const kindOf = (text) => text.replace(/(?<![\w.])\d+([.,]\d+)*/g, "…");

// Photos with the same verdict, notes and side share one outcome.
const outcomes = data.outcomes.map(([state, reason, warnings, eye]) => {
  const notes = [
    ...(reason ? [{ type: state, text: reason.replace(`${STATES[state]}: `, "") }] : []),
    ...(warnings ? warnings.split("; ").map((text) => ({ type: "warned", text })) : []),
  ].map((note) => ({ ...note, kind: kindOf(note.text) }));
  return { state, rank: Object.keys(STATES).indexOf(state), notes, eye, isWarned: Boolean(warnings) };
});

const photos = data.names.map((name, row) => ({ row, name, outcome: outcomes[data.outcomeNumbers[row]] }));

function addressOf(photo, kind) {
  const path = data.files[kind][photo.row];
  return path && `./${path.split("/").map(encodeURIComponent).join("/")}`;
}

class Figure {
  #block;
  #values;

  constructor([name, headline, unit, definition], block) {
    this.name = name;
    this.isHeadline = Boolean(headline);
    this.label = headline ?? name;
    this.about = `${name}${unit && ` (${unit})`}${definition && `: ${definition}`}`;
    this.#block = block;
  }

  // By row, with NaN for an empty cell.
  get values() {
    if (!this.#values) {
      const text = atob(this.#block.content.textContent);
      const bytes = new Uint8Array(text.length);
      for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
      this.#values = new Float32Array(bytes.buffer);
    }
    return this.#values;
  }
}

const blocks = document.querySelectorAll("template.figure");
const figures = new Map(data.figures.map((about, place) => [about[0], new Figure(about, blocks[place])]));
const headlines = [...figures.values()].filter((figure) => figure.isHeadline);

const hasState = (state) => (photo) => photo.outcome.state === state;

// Each says where results.csv has the same count.
const SELECTIONS = {
  all: { label: "Photos", inTable: "rows", test: () => true },
  ok: { label: "OK", inTable: "status is ok", test: (photo) => photo.outcome.state !== "failed" },
  gradable: { label: STATES.gradable, inTable: "gradable is true", test: hasState("gradable") },
  ungradable: { label: STATES.ungradable, inTable: "gradable is false", test: hasState("ungradable") },
  ungraded: { label: STATES.ungraded, inTable: "ok, gradable is empty", test: hasState("ungraded") },
  failed: { label: STATES.failed, inTable: "status is failed", test: hasState("failed") },
  warned: { label: "With warnings", inTable: "warnings is not empty", test: (photo) => photo.outcome.isWarned },
};

const NO_FOLDER = "(top folder)";
const GROUPINGS = {
  subfolder: { label: "Subfolder", of: ({ name }) => name.substring(0, name.indexOf("/")) || NO_FOLDER },
  folder: { label: "Innermost folder", of: ({ name }) => name.substring(0, name.lastIndexOf("/")) || NO_FOLDER },
  eye: { label: "Eye", of: ({ outcome }) => ({ L: "Left", R: "Right", B: "Both" })[outcome.eye] ?? "Unknown" },
};
