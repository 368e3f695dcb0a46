// From the overview network's outputs to a verdict, in the words of `tfretina predict`.

import { withoutRim } from "./frame.js";
import { blur, sum, where } from "./images.js";
import * as rules from "./rules.js";

const { CONTENT, CONTENT_CHANNELS, FAULTS, LEAST_DENSITY, LEAST_USABLE_SHARE, NO_TREE, SMOOTHING } = rules;

/** Only the whole `picture` shows several fields, and only the `closeUp` shows what a small field holds. */
export function whyNotFundus(photo, picture, closeUp, field) {
  const score = (name) => (name === "several" ? picture : closeUp).content.data[CONTENT_CHANNELS.indexOf(name)];
  // Vessels that hardly show are neither bright nor dark.
  const counts = (name) => name !== "bright_vessels" || grade(closeUp, field).usableShare >= LEAST_USABLE_SHARE / 2;
  const found = CONTENT.find(([name]) => score(name) >= 0.5 && counts(name));
  const cause = found?.[1] ?? (showsFundus(photo, picture, closeUp, field) ? null : rules.NO_LANDMARK);
  return cause && `This is not a fundus photo: ${cause}.`;
}

/** A disc or a macula must bear the network out, unless all is surely retina. In grey, handwriting passes for that. */
function showsFundus(photo, picture, closeUp, field) {
  const isSure = ({ data }) => data.some((heat) => heat >= rules.SURE_LANDMARK);
  if ([picture, closeUp].every((look) => isSure(look.disc_centre) || isSure(look.fovea))) return true;
  const inside = withoutRim(field, closeUp.retina);
  const retina = inside.data.reduce((total, isInside, at) => total + isInside * closeUp.retina.data[at], 0);
  const colour = [0, 0, 0];
  photo.data.forEach((value, at) => (colour[at % 3] += (3 * value) / photo.data.length));
  return retina >= rules.SURE_RETINA * sum(inside) && Math.max(...colour) - Math.min(...colour) >= rules.GREY_SPREAD;
}

/** {quality, usableShare, usable, warnings, advice}. `usable` covers the field's box. A good photo has no advice. */
export function grade(closeUp, field) {
  const inside = withoutRim(field, closeUp.usable);
  const within = (map) => ({ ...map, data: map.data.map((value, at) => value * inside.data[at]) });
  // Smoothed, and carried out to the rim, at which the network's map fades.
  const [usable, weight] = [blur(within(closeUp.usable), SMOOTHING), blur(inside, SMOOTHING)];
  usable.data = usable.data.map((value, at) => value / (weight.data[at] + 1e-6));
  const mean = (map) => sum(within(map)) / (sum(inside) || 1);
  const [quality, usableShare] = [mean(usable), mean(where(usable, (value) => value >= 0.5))];

  const isSpoilt = usableShare < LEAST_USABLE_SHARE;
  const named = FAULTS.map(([warning, remedy], channel) => ({ warning, remedy, score: closeUp.faults.data[channel] }))
    .sort((a, b) => b.score - a.score)
    .filter(({ score }, rank) => (isSpoilt ? score >= rules.LESSER_FAULT || rank === 0 : score >= 0.5));
  const warnings = named.map(({ warning }) => warning);
  const advice = isSpoilt ? `Ungradable: ${warnings.join("; ")}. ${named.map(({ remedy }) => remedy).join(" ")}` : null;
  return { quality, usableShare, usable, warnings, advice };
}

/** However clear a photo is, it is ungradable if vessels cover too small a share of its field. */
export function gradeWithVessels(graded, density) {
  if (density >= LEAST_DENSITY) return graded;
  const warnings = [...graded.warnings, NO_TREE];
  if (graded.advice) return { ...graded, warnings };
  const usable = where(graded.usable, () => false);
  return { quality: 0, usableShare: 0, usable, warnings, advice: `Ungradable: ${NO_TREE}. Take the photo again.` };
}
