// One photo, large, with its layers and its figures.

// A photo's layers are stacked in one picture, in this order. The last is absent if no run asked for it.
const LAYERS = ["left_out", "landmarks", "vessels", "classes"];

const [viewer, stage] = [byId("viewer"), byId("stage")];
const canvas = stage.querySelector("canvas");
const switches = [...byId("layers").querySelectorAll("input")];
let shown = { photo: null, picture: null, layers: null };
let hiddenBefore = "";

const isHidden = (layer) => chosen.hide.split(" ").includes(layer);

// Null for a file that is missing.
function loadPicture(address) {
  return address ? new Promise((resolve) => {
    const image = element("img", { onload: () => resolve(image), onerror: () => resolve(null), src: address });
  }) : null;
}

function paint() {
  const { picture, layers } = shown;
  const present = layers ? LAYERS.slice(0, Math.round(layers.height / picture.height)) : [];
  const visible = new Set(present.filter((layer) => !isHidden(layer)));
  if (visible.has("classes")) visible.delete("vessels"); // they are the same pixels
  for (const box of switches) Object.assign(box, { disabled: !present.includes(box.value), checked: visible.has(box.value) });
  stage.classList.toggle("empty", !picture);
  if (!picture) return;
  const { width, height } = Object.assign(canvas, { width: picture.width, height: picture.height });
  const context = canvas.getContext("2d");
  context.drawImage(picture, 0, 0);
  for (const layer of visible) {
    context.drawImage(layers, 0, LAYERS.indexOf(layer) * height, width, height, 0, 0, width, height);
  }
}

async function showPictures(photo) {
  stage.ariaBusy = true;
  const [preview, layers] = await Promise.all(["preview", "layers"].map((kind) => loadPicture(addressOf(photo, kind))));
  const picture = preview ?? await loadPicture(addressOf(photo, "thumbnail"));
  if (shown.photo !== photo) return; // the reader has moved on
  shown = { photo, picture, layers: preview && layers };
  stage.ariaBusy = false;
  paint();
}

function showAllFigures() {
  const list = byId("all-figures");
  if (list.open && shown.photo) list.lastChild.replaceChildren(...figureTerms(shown.photo, figures.values(), exactly));
}

function showViewer() {
  const [last, photo] = [shown.photo, photos[chosen.photo - 1]];
  shown.photo = photo;
  if (!photo) {
    viewer.close();
    byId(`row-${last?.row}`)?.firstChild.focus();
    return;
  }
  const place = listed.indexOf(photo);
  byId("title").replaceChildren(...nameParts(photo));
  byId("position").textContent = place < 0 ? "" : `${count(place + 1)} of ${count(listed.length)}`;
  byId("before").ariaDisabled = place <= 0;
  byId("after").ariaDisabled = place + 1 >= listed.length;
  byId("verdict").replaceChildren(...verdict(photo.outcome));
  byId("headlines").replaceChildren(
    photo.outcome.eye && term("Eye", GROUPINGS.eye.of(photo)), ...figureTerms(photo, headlines, number));
  showAllFigures();
  stage.classList.remove("enlarged");
  if (!viewer.open) viewer.showModal();
  showPictures(photo);
}

function stepPhoto(step) {
  const place = listed.indexOf(shown.photo) + step;
  if (listed[place]) choose({ photo: listed[place].row + 1, page: Math.floor(place / PAGE_SIZE) + 1 });
}

function switchLayer({ value, checked }) {
  const linked = { vessels: { classes: false }, classes: { vessels: checked } };
  const isOn = { [value]: checked, ...linked[value] };
  choose({ hide: LAYERS.filter((layer) => !(isOn[layer] ?? !isHidden(layer))).join(" ") });
}

function switchAllLayers() {
  const isBare = switches.every((box) => !box.checked);
  if (!isBare) hiddenBefore = chosen.hide;
  choose({ hide: isBare ? hiddenBefore : LAYERS.join(" ") });
}

// The point that was clicked stays under the pointer.
function enlarge({ offsetX, offsetY }) {
  const before = canvas.clientWidth;
  stage.classList.toggle("enlarged");
  const growth = canvas.clientWidth / before - 1;
  stage.scrollTo(offsetX * growth, offsetY * growth);
}

const KEYS = {
  ArrowLeft: () => stepPhoto(-1),
  ArrowRight: () => stepPhoto(1),
  0: switchAllLayers,
  ...Object.fromEntries(switches.map((box, place) => [place + 1, () => box.click()])),
};

function setUpViewer() {
  watch(["photo"], showViewer);
  watch(["hide"], paint);
  byId("before").addEventListener("click", KEYS.ArrowLeft);
  byId("after").addEventListener("click", KEYS.ArrowRight);
  byId("close").addEventListener("click", () => viewer.close());
  byId("layers").addEventListener("input", (event) => switchLayer(event.target));
  byId("all-figures").addEventListener("toggle", showAllFigures);
  canvas.addEventListener("click", enlarge);
  viewer.addEventListener("close", () => viewer.open || choose({ photo: "" }));
  addEventListener("keydown", (event) => {
    if (!viewer.open || !KEYS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    KEYS[event.key]();
  });
}
