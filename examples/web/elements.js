export const element = (id) => document.getElementById(id);

/** Tells style.css where a box lies in a picture, as shares of the picture's sides. */
export function setBox(target, box, { width, height }) {
  for (const [name, side] of Object.entries({ left: width, top: height, width, height })) {
    target.style.setProperty(`--${name}`, box[name] / side);
  }
}
