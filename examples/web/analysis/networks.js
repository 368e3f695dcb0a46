// The exported networks, on LiteRT.js.

// Workers have no import maps, so `npm install` joins the library's packages into this one file.
import { loadAndCompile, loadLiteRt, Tensor } from "../build/litert.js";
import { Refusal } from "./refusal.js";
import { readCard, reshaped } from "./tflite.js";

const ROLES = ["overview", "model", "av"];
const RUNTIME = new URL("../node_modules/@litertjs/core/wasm/", import.meta.url);

class Network {
  #file;
  #model;

  constructor(file) {
    this.#file = file;
    this.card = readCard(file);
  }

  /** The outputs by name, as images with their `threshold`. A score is one pixel. */
  async run({ data, width, height, channels }) {
    const model = await this.#compiled(width, height);
    const ArrayType = model.getInputDetails()[0].dtype === "uint8" ? Uint8Array : Float32Array;
    const photo = new Tensor(new ArrayType(data), [1, height, width, channels]);
    const tensors = await model.run({ photo }).finally(() => photo.delete());
    const outputs = {};
    for (const { name, kind, channels, threshold } of this.card.outputs) {
      const tensor = tensors[name === "vessels" ? "probability" : name];
      const size = kind === "score" ? { width: 1, height: 1 } : { width, height };
      outputs[name] = { data: await tensor.data(), ...size, channels, threshold };
      tensor.delete();
    }
    return outputs;
  }

  /** The last size is kept, since one camera's photos tend to share it. */
  async #compiled(width, height) {
    const shape = this.#model?.getInputDetails()[0].shape;
    if (shape?.[1] !== height || shape[2] !== width) {
      this.#model?.delete();
      this.#model = null;
      this.#model = await loadAndCompile(reshaped(this.#file, width, height), { accelerator: "wasm" });
    }
    return this.#model;
  }
}

/** {networks, files}: the networks by role, and the addresses of all that they needed. */
export async function loadNetworks() {
  const files = ROLES.map((role) => new URL(`../${role}.tflite`, import.meta.url).href);
  const loaded = await Promise.all(files.map(download));
  // LiteRT.js picks one of its builds by what the browser supports, and would look for it beside the worker.
  const locateFile = (name) => {
    const binary = new URL(name, RUNTIME).href;
    files.push(binary, binary.replace(/wasm$/, "js"));
    return binary;
  };
  self.Module = { locateFile };
  await loadLiteRt(RUNTIME.href);
  return { networks: Object.fromEntries(ROLES.map((role, index) => [role, loaded[index]])), files };
}

async function download(address) {
  const response = await fetch(address);
  if (response.status === 404) {
    const name = address.split("/").pop();
    throw new Refusal(`This site lacks ${name}. Whoever runs it can make the file with “tfretina export”.`);
  }
  return new Network(await response.arrayBuffer());
}
