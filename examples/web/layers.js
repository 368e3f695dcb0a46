// Painting a result on canvases.

const COLOURS = {
  vessel: [0, 255, 220, 204],
  artery: [255, 0, 30, 230],
  vein: [0, 90, 255, 230],
  leftOut: [190, 140, 255, 70],
};
const LANDMARK_COLOUR = "rgb(130 255 0)";

/** Clears a canvas to this size, and gives its context. */
export const cleared = (canvas, { width, height }) => Object.assign(canvas, { width, height }).getContext("2d");

/** A canvas of the photo's size, coloured in the field's box by `colourAt(index)`. */
export function paint(canvas, result, colourAt) {
  const { box } = result;
  const pixels = new ImageData(box.width, box.height);
  for (let at = 0; at < box.width * box.height; at++) {
    const colour = colourAt(at);
    if (colour) pixels.data.set(colour, 4 * at);
  }
  cleared(canvas, result).putImageData(pixels, box.left, box.top);
}

export function paintVessels(canvas, result, byClass) {
  const [vessels, arteries] = [result.vessels.data, result.arteries.data];
  const classAt = (at) => (arteries[at] ? COLOURS.artery : COLOURS.vein);
  paint(canvas, result, (at) => vessels[at] && (byClass ? classAt(at) : COLOURS.vessel));
}

/** The field's box alone, with the disc as a circle, the fovea as a cross, and the unusable part veiled. */
export function paintMarks(canvas, { box, leftOut, disc, fovea }) {
  const own = { ...box, left: 0, top: 0 };
  paint(canvas, { box: own, ...own }, (at) => leftOut.data[at] && COLOURS.leftOut);
  const [context, arm] = [canvas.getContext("2d"), Math.max(box.width, box.height) / 40];
  context.translate(0.5 - box.left, 0.5 - box.top);
  if (disc) context.arc(...disc.centre, disc.diameter / 2, 0, 2 * Math.PI);
  if (fovea) {
    const [x, y] = fovea;
    context.moveTo(x - arm, y);
    context.lineTo(x + arm, y);
    context.moveTo(x, y - arm);
    context.lineTo(x, y + arm);
  }
  Object.assign(context, { strokeStyle: LANDMARK_COLOUR, lineWidth: arm / 4 }).stroke();
}
