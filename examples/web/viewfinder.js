// The camera's live picture: a verdict on frame after frame, and the best of them.

import { element, setBox } from "./elements.js";
import { cleared } from "./layers.js";
import { fileOf } from "./saving.js";

const CAMERA = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } };
const THUMBNAIL_WIDTH = 160;

export class Viewfinder {
  #track;
  #isOpen = true;
  #best = new OffscreenCanvas(1, 1);
  #bestQuality = -1;

  static async open() {
    const [viewfinder, video] = [new Viewfinder(), element("video")];
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: CAMERA });
    [viewfinder.#track] = video.srcObject.getVideoTracks();
    element("keep").disabled = element("outline").hidden = element("best").hidden = true;
    return viewfinder;
  }

  /** What `judge(frame)` says of the newest frame, as fast as it answers, until the viewfinder is closed. */
  async *verdicts(judge) {
    await element("video").play();
    while (this.#isOpen) {
      if (this.#track.readyState === "ended") throw new DOMException("The camera stopped.", "NotReadableError");
      const frame = await createImageBitmap(element("video"));
      const verdict = await judge(frame);
      if (this.#isOpen) {
        this.#consider(frame, verdict);
        yield verdict;
      }
      frame.close();
      await new Promise(requestAnimationFrame); // which waits while the page is hidden
    }
  }

  #consider(frame, { advice, quality, box }) {
    element("outline").hidden = !box;
    if (box) setBox(element("outline"), box, frame);
    if (advice || quality <= this.#bestQuality) return;
    this.#bestQuality = quality;
    cleared(this.#best, frame).drawImage(frame, 0, 0);
    const [width, height] = [THUMBNAIL_WIDTH, (THUMBNAIL_WIDTH * frame.height) / frame.width];
    cleared(element("best"), { width, height }).drawImage(frame, 0, 0, width, height);
    element("keep").disabled = element("best").hidden = false;
  }

  /** As a PNG file that is named by the local time. */
  bestFrame() {
    const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset());
    const time = local.toISOString().slice(0, 19).replace(/[T:]/g, "-");
    return fileOf(this.#best, `camera-${time}.png`, "image/png");
  }

  close() {
    this.#isOpen = false;
    this.#track.stop();
  }
}
