// The settings and the unsent texts, in localStorage.

/** The request's fields, with their ranges. */
export const SAMPLING = /** @type {const} */ ({
  temperature: { min: "0", max: "100", step: "any" },
  top_p: { min: "0", max: "1", step: "any" },
  top_k: { min: "-1", max: "1000000", step: "1" },
  min_p: { min: "0", max: "1", step: "any" },
  presence_penalty: { min: "-2", max: "2", step: "any" },
  repetition_penalty: { min: "0.01", max: "100", step: "any" },
  max_tokens: { min: "1", max: "10000000", step: "1" },
  seed: { min: "0", max: String(Number.MAX_SAFE_INTEGER), step: "1" },
});

/** What the browser would not store. @type {Map<string, string>} */
const unsaved = new Map();

/** @type {(error: unknown) => void} */
let onFailure = () => {};

/** @param {(error: unknown) => void} handler */
export function onSettingsFailure(handler) {
  onFailure = handler;
}

/**
 * @param {string} name
 * @returns {string} empty if it is unset
 */
export function readSetting(name) {
  try {
    return unsaved.get(name) ?? localStorage.getItem(`qwick.${name}`) ?? "";
  } catch {
    return "";
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function writeSetting(name, value) {
  try {
    if (value) localStorage.setItem(`qwick.${name}`, value);
    else localStorage.removeItem(`qwick.${name}`);
    unsaved.delete(name);
  } catch (error) {
    unsaved.set(name, value);
    onFailure(error);
  }
}

/** @returns {Record<string, number>} */
export function samplingFields() {
  return Object.fromEntries(Object.keys(SAMPLING).filter(readSetting).map((name) => [name, +readSetting(name)]));
}
