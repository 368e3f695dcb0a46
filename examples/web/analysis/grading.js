// From the overview network's outputs to a verdict, in the words of `tfretina predict`.

import { withoutRim } from "./frame.js";
import { blur, sum, where } from "./images.js";
import { CONTENT, CONTENT_CHANNELS, FAULTS, LEAST_DENSITY, LEAST_USABLE_SHARE, NO_TREE, SMOOTHING } from "./rules.js";

/** Only the whole `picture` shows several fields, and only the `closeUp` shows what a small field holds. */
export function whyNotFundus(picture, closeUp) {
  const score = (name) => (name === "several" ? picture : closeUp).content.data[CONTENT_CHANNELS.indexOf(name)];
  const found = CONTENT.find(([name]) => score(name) >= 0.5);
  return found && `This is not a fundus photo: ${found[1]}.`;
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
    .filter(({ score }, rank) => score >= 0.5 || (isSpoilt && rank === 0));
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
