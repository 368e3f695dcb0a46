// From a photo's pixels to its analysis, by the steps of tfretina's `Segmenter`.

import { runOnField } from "./frame.js";
import { grade, gradeWithVessels, whyNotFundus } from "./grading.js";
import { bilinear, blank, crop, resize, sum, where, whole } from "./images.js";
import { findDisc, isVisible, peakOf, sideOf } from "./landmarks.js";
import { cropOf, fieldIn, spanOf } from "./locating.js";
import { LOWEST_RESOLUTION, SMALLEST_SIDE } from "./rules.js";

/** The overview network's verdict, which is quick enough for a viewfinder: {advice, quality, box}. */
export async function judge(photo, networks) {
  const { refusal, field, closeUp } = await survey(photo, networks.overview);
  if (refusal) return { advice: refusal, quality: 0 };
  const { advice, quality } = grade(closeUp, field);
  return { advice, quality, box: field.box };
}

/** Everything, or only {refusal}. The masks `vessels`, `arteries` and `leftOut` cover the field's `box`. */
export async function segment(photo, networks) {
  const { refusal, field, closeUp, lookAt } = await survey(photo, networks.overview);
  if (refusal) return { refusal };
  const { box } = field;
  const [rgb, inside] = [crop(photo, box), field.mask(box)];
  const probability = await runOnField(networks.model, field, [rgb]);
  const { threshold } = networks.model.card;
  const vessels = where(bilinear(probability, box), (value, at) => inside.data[at] && value >= threshold);
  const classes = bilinear(await runOnField(networks.av, field, [rgb, asBytes(probability)]), box);
  const arteries = where(vessels, (isVessel, at) => isVessel && classes.data[2 * at] >= classes.data[2 * at + 1]);

  const graded = gradeWithVessels(grade(closeUp, field), sum(vessels) / sum(inside));
  const { advice, quality, usableShare, usable, warnings } = graded;
  const leftOut = where(bilinear(usable, box), (value, at) => inside.data[at] && value < 0.5);
  const usableArea = (mask) => sum(where(mask, (isSet, at) => isSet && !leftOut.data[at]));
  const [all, red, area] = [vessels, arteries, inside].map(usableArea);
  const densities = { vessels: all / area, arteries: red / area, veins: (all - red) / area };

  const [disc, macula] = [await findDisc(photo, field, closeUp, lookAt), peakOf(closeUp.fovea, box)];
  if (!disc) warnings.push("disc not in view");
  if (Math.max(box.width, box.height) < LOWEST_RESOLUTION) warnings.push("low resolution");
  const fovea = macula && isVisible(macula, usable, field) ? macula : null;
  const figures = { quality, usableShare, densities: advice ? null : densities };
  return { advice, warnings, ...figures, box, vessels, arteries, leftOut, disc, fovea, side: sideOf(disc, macula) };
}

/** The overview network on the whole picture, and then on the field's box. */
async function survey(photo, overview) {
  const { width, height } = photo;
  if (Math.min(width, height) < SMALLEST_SIDE) {
    return { refusal: `The picture is too small: ${width}x${height} pixels. Use the original photo.` };
  }
  if (photo.data.every((value, at) => value === photo.data[at % 3])) return { refusal: "The picture is blank." };
  const side = overview.card.max_size;
  const lookAt = (box) => overview.run(resize(crop(photo, box), { width: side, height: side }));
  const picture = await lookAt(whole(photo));
  const box = cropOf(picture.retina, photo);
  const closeUp = await lookAt(box);
  const field = { ...fieldIn(closeUp.retina, box), span: spanOf(box, picture.disc, photo) };
  return { refusal: whyNotFundus(photo, picture, closeUp, field), field, closeUp, lookAt };
}

function asBytes(probability) {
  const bytes = blank(probability);
  for (let at = 0; at < bytes.data.length; at++) bytes.data[at] = 255 * probability.data[at] + 0.5;
  return bytes;
}
