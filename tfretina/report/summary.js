// The counts, the reasons, and the model and settings.

const LISTED_NOTES = 6;

function showCounts() {
  for (const [show, { label, inTable, test }] of Object.entries(SELECTIONS)) {
    const total = photos.filter(test).length;
    if (show === "ungraded" && !total) continue; // only an older release leaves such rows
    byId("counts").append(filterButton({ show }, { className: total ? show : "" },
      element("span", {}, label), element("b", {}, count(total)), element("small", {}, inTable)));
    control("show").append(new Option(show === "all" ? "All" : label, show));
  }
}

function countNotes() {
  const notes = new Map();
  for (const photo of photos) {
    for (const { type, kind, text } of photo.outcome.notes) {
      if (!notes.has(type + kind)) notes.set(type + kind, { type, kind, text, rows: new Set() });
      const note = notes.get(type + kind);
      note.rows.add(photo.row);
      if (note.text !== text) note.text = kind;
    }
  }
  return [...notes.values()].sort((a, b) => b.rows.size - a.rows.size);
}

function noteButton({ type, kind, text, rows }) {
  const total = element("b", { className: type }, `${count(rows.size)} ${type}`);
  return filterButton({ show: type, note: kind }, { className: "note" }, total, element("span", {}, text));
}

function showNotes() {
  const notes = countNotes();
  const [first, rest] = [notes.slice(0, LISTED_NOTES), notes.slice(LISTED_NOTES)];
  const more = byId("more-notes");
  byId("reasons").hidden = !notes.length;
  byId("notes").append(...first.map(noteButton));
  more.hidden = !rest.length;
  more.firstChild.append(`${count(rest.length)} more`);
  more.addEventListener("toggle", () => rest.forEach((note) => more.lastChild.append(noteButton(note))), { once: true });
}

function described(value) {
  if (value === null || typeof value !== "object") return String(value ?? "none");
  if (Array.isArray(value)) return value.join(", ") || "none";
  return element("dl", {}, ...Object.entries(value).map(([key, each]) => term(key, described(each))));
}

function showMethod() {
  byId("method").hidden = !Object.keys(data.method).length;
  byId("method").append(described(data.method));
}
