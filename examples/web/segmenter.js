// From a photo on a canvas to its vessels, on LiteRT.js.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";
import { findField } from "./field.js";
import { toBox, toWorking, workingSize } from "./frame.js";
import { readCard, reshaped } from "./tflite.js";

/** A function from a canvas to {field, mask, density}. The mask has a byte per pixel, 1 for vessel. */
export async function loadSegmenter(modelFile) {
  const card = readCard(modelFile);
  await loadLiteRt("node_modules/@litertjs/core/wasm/");

  async function predict(rgb, [width, height]) {
    const model = await loadAndCompile(reshaped(modelFile, width, height), { accelerator: "wasm" });
    const ArrayType = model.getInputDetails()[0].dtype === "uint8" ? Uint8Array : Float32Array;
    const tensors = [new Tensor(new ArrayType(rgb), [1, height, width, 3])];
    try {
      tensors.push(...(await model.run(tensors[0])));
      return await tensors[1].data();
    } finally {
      for (const resource of [...tensors, model]) resource.delete();
    }
  }

  return async (canvas) => {
    const context = canvas.getContext("2d");
    const field = findField(context.getImageData(0, 0, canvas.width, canvas.height));
    const size = workingSize(field, card);
    const crop = context.getImageData(field.left, field.top, field.width, field.height);
    const probability = toBox(await predict(toWorking(crop, field, size), size), field, size);
    const mask = new Uint8Array(canvas.width * canvas.height);
    let [fieldPixels, vesselPixels] = [0, 0];
    for (let y = field.top, at = 0; y < field.top + field.height; y++) {
      for (let x = field.left; x < field.left + field.width; x++, at++) {
        if (!field.contains(x, y)) continue;
        fieldPixels++;
        vesselPixels += mask[y * canvas.width + x] = probability[at] >= card.threshold ? 1 : 0;
      }
    }
    return { field, mask, density: vesselPixels / fieldPixels };
  };
}
