// Showing a result: the field with its layers, and the figures.

import { element, setBox } from "./elements.js";
import { cleared, paintMarks, paintVessels } from "./layers.js";
import { figuresOf } from "./words.js";

const textElement = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

export function showResult(name, result) {
  const { bitmap, width, height, box = { left: 0, top: 0, width, height } } = result;
  element("name").textContent = name;
  element("figures").replaceChildren(
    ...figuresOf(result).flatMap(([label, text]) => [textElement("dt", label), textElement("dd", text)]),
  );
  cleared(element("photo"), result).drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  setBox(element("picture"), box, result);
  element("picture").style.setProperty("--shape", box.width / box.height);
  if (result.refusal) return;
  element("classes").onchange = () => paintVessels(element("vessels"), result, element("classes").checked);
  element("classes").onchange();
  paintMarks(element("marks"), result);
}
