// The numbers and words that the page shares with `tfretina predict`. A test holds them equal.

export const SIDE_MULTIPLE = 32;
export const MARGIN = 8;
export const RIM_PIXELS = 2;
export const SMALLEST_SHARE = 0.01;
export const CROP_STEPS = 96;
export const CROP_MARGIN = 0.015;
export const DISCS_ACROSS = 5.8;
export const SURE_DISC = 0.7;
export const SMALLEST_SIDE = 48;
export const LOWEST_RESOLUTION = 300;
export const LEAST_USABLE_SHARE = 0.6;
export const LEAST_DENSITY = 0.01;
export const LESSER_FAULT = 0.2;
export const SMOOTHING = 3;
export const CLOSE_UP = 2.8;
export const SURE_RETINA = 0.97;
export const SURE_LANDMARK = 0.5;
export const GREY_SPREAD = 8;
export const NO_LANDMARK = "it shows no round field, disc or macula";
export const NO_TREE = "no vessel tree is visible";
export const DAMAGED = "The file is truncated or damaged. Copy or export it again.";

/** The warning and the remedy for each channel of the output `faults`. */
export const FAULTS = [
  ["out of focus or blurred", "Focus again, and hold the camera still."],
  ["haze or low contrast", "Clean the lens, and aim past any cataract."],
  ["too dark", "Raise the flash, or let the pupil widen."],
  ["glare or overexposed", "Centre the camera on the pupil, and check its distance and flash."],
  ["lid or lashes", "Hold the eye open."],
];

export const CONTENT_CHANNELS = ["other", "bright_vessels", "swapped", "several"];

/** Of those that hold, the first is named. */
export const CONTENT = [
  ["several", "it shows several pictures, each of which needs a file of its own"],
  ["other", "it shows no retina"],
  ["swapped", "its red and blue are swapped, as when BGR is read as RGB"],
  ["bright_vessels", "its vessels are bright, as in an angiogram or a negative"],
];
