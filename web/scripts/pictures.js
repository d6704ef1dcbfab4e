import { make } from "./dom.js";
import { say } from "./language.js";
import { Trouble } from "./notices.js";

/** @import { ModelCard } from "./api.js" */

const MAX_MEGABYTES = 100;
// Each turn sends every picture of the conversation again.
const PICTURES_IN_A_BODY = 8;
const JPEG_QUALITIES = [0.92, 0.8, 0.6];

/**
 * A data URL of no more pixels than the model looks at, so that a phone's photos fit in a request and in storage.
 * @param {File} file
 * @param {ModelCard} model
 * @returns {Promise<string>}
 */
export async function readPicture(file, model) {
  if (model.max_pixels === 0) throw new Trouble("noPictures");
  if (file.size > MAX_MEGABYTES * 1e6) throw new Trouble("largeFile", { values: [file.name, MAX_MEGABYTES] });
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Trouble("badPicture", { values: [file.name] });
  });
  const scale = Math.min(1, Math.sqrt(model.max_pixels / (bitmap.width * bitmap.height)));
  const canvas = make("canvas");
  canvas.width = Math.max(1, Math.floor(bitmap.width * scale));
  canvas.height = Math.max(1, Math.floor(bitmap.height * scale));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.fillStyle = "white"; // as the server lays transparency
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();

  // PNG keeps a screenshot's small print sharp.
  let url = file.type === "image/jpeg" ? "" : canvas.toDataURL("image/png");
  for (const quality of JPEG_QUALITIES) {
    if (url && url.length <= model.max_body_size / PICTURES_IN_A_BODY) break;
    url = canvas.toDataURL("image/jpeg", quality);
  }
  return url;
}

/**
 * @param {string} src
 * @param {number} index
 */
export function makePicture(src, index) {
  return Object.assign(make("img"), { src, alt: say("picture", index + 1) });
}
