// A result in words, for the page and for the picture that is saved.

const percent = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
const place = (point) => `at ${point.map(Math.round).join(", ")}`;

export const verdictOf = ({ refusal, advice, densities }) =>
  refusal ?? advice ?? `Gradable. Vessels cover ${percent(densities.vessels, 1)} of the usable field.`;

/** [label, text] pairs. An ungradable photo is not measured. */
export function figuresOf({ refusal, warnings, usableShare, quality, densities, disc, fovea, side }) {
  if (refusal) return [];
  return [
    ["Warnings", warnings.join("; ")],
    ["Usable", `${percent(usableShare)} of the field`],
    ["Quality", `${quality.toFixed(2)} of 1`],
    ["Arteries", densities && percent(densities.arteries, 1)],
    ["Veins", densities && percent(densities.veins, 1)],
    ["Disc", disc && `${Math.round(disc.diameter)} pixels wide, ${place(disc.centre)}`],
    ["Fovea", fovea && place(fovea)],
    ["Eye", { R: "right, if the picture is upright", L: "left, if the picture is upright" }[side]],
  ].filter(([, text]) => text);
}
