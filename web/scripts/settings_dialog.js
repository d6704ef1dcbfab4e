import { dress, find, make } from "./dom.js";
import { isPhrase } from "./language.js";
import { readSetting, SAMPLING, writeSetting } from "./settings.js";

/** @typedef {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} Field */

/** Each valid change takes effect at once, so that no way of closing it loses one. */
export class SettingsDialog {
  #dialog = find("settings", HTMLDialogElement);
  /** @type {Field[]} */
  #fields;

  /** @param {{onAppearance: () => void, onClose: () => void}} handlers */
  constructor({ onAppearance, onClose }) {
    for (const [name, range] of Object.entries(SAMPLING)) {
      const input = Object.assign(make("input"), { name, type: "number", ...range });
      if (isPhrase(name)) {
        find("sampling", HTMLElement).append(make("label", "", dress(make("span"), { text: name }), input));
      }
    }
    this.#fields = /** @type {Field[]} */ ([...this.#dialog.querySelectorAll("[name]")]);
    for (const field of this.#fields) {
      field.addEventListener("input", () => {
        if (field.validity.valid) writeSetting(field.name, field.value);
        if (field instanceof HTMLSelectElement) onAppearance();
      });
    }
    this.#dialog.addEventListener("cancel", (event) => {
      if (!this.#fields.every((field) => field.reportValidity())) event.preventDefault();
    });
    this.#dialog.addEventListener("close", onClose);
    find("open-settings", HTMLElement).addEventListener("click", () => this.open());
  }

  /** @param {string} focusedName */
  open(focusedName = "") {
    for (const field of this.#fields) field.value = readSetting(field.name);
    if (!this.#dialog.open) this.#dialog.showModal();
    this.#fields.find((field) => field.name === focusedName)?.focus();
  }
}
