// What the page can ask of its worker.

import { loadNetworks } from "./networks.js";
import { pixelsOf, readPhoto } from "./reading.js";
import { judge, segment } from "./segmenter.js";

let networks;

export const tasks = {
  async load() {
    const loaded = await loadNetworks();
    networks = loaded.networks;
    const sets = Object.values(networks).flatMap(({ card }) => card.training_sets);
    return { files: loaded.files, credits: [...new Set(sets.map(({ name, terms }) => `${name}: ${terms}`))].sort() };
  },

  async judge(frame) {
    const photo = pixelsOf(frame);
    frame.close();
    return judge(photo, networks);
  },

  async segment(file) {
    const { bitmap, photo } = await readPhoto(file);
    return { bitmap, width: photo.width, height: photo.height, ...(await segment(photo, networks)) };
  },
};
