import { find, make, makeButton } from "./dom.js";
import { say } from "./language.js";

/** @import { Phrase } from "./language.js" */
/** @typedef {"server" | "storage" | "file" | "page"} Topic a newer notice replaces the one on its topic */

/** A failure that has words for the user. Its message is the detail, such as what the server said. */
export class Trouble extends Error {
  /**
   * @param {Phrase} phrase
   * @param {{values?: (string | number)[], detail?: string}} more
   */
  constructor(phrase, { values = [], detail = "" } = {}) {
    super(detail);
    this.phrase = phrase;
    this.values = values;
  }

  get headline() {
    return say(this.phrase, ...this.values);
  }

  /** @param {unknown} error */
  static from(error) {
    return error instanceof Trouble ? error : new Trouble("unexpected", { detail: String(error) });
  }
}

/** @type {Map<Topic, HTMLElement>} */
const shown = new Map();

/** @param {Topic} topic */
export function dismiss(topic) {
  shown.get(topic)?.remove();
  shown.delete(topic);
}

/**
 * @param {Topic} topic
 * @param {HTMLElement} notice
 */
function show(topic, notice) {
  notice.append(makeButton({ icon: "close", label: "dismiss" }, () => dismiss(topic)));
  // A screen reader would repeat it at every retry.
  if (shown.get(topic)?.textContent === notice.textContent) return;
  dismiss(topic);
  shown.set(topic, notice);
  find("notices", HTMLElement).append(notice);
}

/**
 * @param {Topic} topic
 * @param {unknown} error
 * @param {...HTMLButtonElement} remedies
 */
export function warn(topic, error, ...remedies) {
  const trouble = Trouble.from(error);
  const words = make("div", "grow", trouble.headline, make("small", "", trouble.message));
  const notice = make("div", "notice bar", words, ...remedies);
  notice.setAttribute("role", "alert");
  show(topic, notice);
}

/**
 * @param {Topic} topic
 * @param {string} text
 */
export function inform(topic, text) {
  show(topic, make("div", "notice news bar", make("div", "grow", text)));
  announce(text);
}

/** @param {string} text for screen readers */
export function announce(text) {
  find("announcer", HTMLElement).textContent = text;
}
