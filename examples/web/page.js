// The page's states, and what its controls do. style.css shows the parts that belong to `data-state`.

import { Analyser } from "./analyser.js";
import { element } from "./elements.js";
import { keepOffline } from "./offline.js";
import { showResult } from "./result.js";
import { offerToSave } from "./saving.js";
import { Viewfinder } from "./viewfinder.js";
import { verdictOf } from "./words.js";

const INVITATION = "Take or choose a photo of the retina.";
const CAMERA_ADVICE = {
  NotAllowedError: "The camera is blocked. Allow it in this site's settings, or use “Take a photo”.",
  NotFoundError: "This device has no camera. Choose a file.",
  NotReadableError: "The camera stopped, or another app is using it. Close that app and try again.",
};

let analyser, viewfinder;

function show(state, message, isGood = false) {
  Object.assign(document.body.dataset, { state, good: isGood });
  if (element("status").textContent !== message) element("status").textContent = message; // it is read aloud
  element("inputs").disabled = state === "busy" || state === "broken";
}

function explain(error, otherwise) {
  if (error.name === "Refusal") return error.message;
  console.error(error);
  return otherwise;
}

async function load() {
  show("busy", "Loading the networks…");
  analyser?.close(); // a worker remembers the scripts that it failed to load
  analyser = new Analyser();
  try {
    const { files, credits } = await analyser.ask("load");
    const items = credits.map((textContent) => Object.assign(document.createElement("li"), { textContent }));
    element("credits").replaceChildren(...items);
    show("ready", INVITATION);
    keepOffline(files).then(() => (element("offline").hidden = false), console.warn);
  } catch (error) {
    show("broken", explain(error, "The download failed. Check the connection, and try again."));
  }
}

async function analyse(file) {
  show("busy", `Analysing ${file.name}…`);
  try {
    const result = await analyser.ask("segment", file);
    showResult(file.name, result);
    offerToSave(file, result);
    show(result.refusal ? "refused" : "done", verdictOf(result), !result.refusal && !result.advice);
  } catch (error) {
    const reason = explain(error, "The device may be short of memory. Reload the page, or use a smaller photo.");
    show("failed", `The page cannot read ${file.name}. ${reason}`);
  }
}

async function watch() {
  show("busy", "Starting the camera…");
  try {
    viewfinder = await Viewfinder.open();
    show("live", "Aim at the retina.");
    for await (const { advice } of viewfinder.verdicts((frame) => analyser.ask("judge", frame))) {
      show("live", advice ?? "The picture is good enough.", !advice);
    }
  } catch (error) {
    viewfinder?.close();
    show("failed", CAMERA_ADVICE[error.name] ?? explain(error, "The camera does not start. Use “Take a photo”."));
  }
}

element("inputs").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (file) analyse(file);
};
element("retry").onclick = load;
element("watch").onclick = watch;
element("watch").hidden = !isSecureContext; // elsewhere, browsers give no camera
element("keep").onclick = async () => {
  viewfinder.close();
  show("busy", "Keeping the best frame…");
  analyse(await viewfinder.bestFrame());
};
element("cancel").onclick = () => {
  viewfinder.close();
  show("ready", INVITATION);
};
load();
