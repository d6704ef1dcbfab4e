import { makeCopyButton } from "./clipboard.js";
import { make } from "./dom.js";
import { splitIntoBlocks, toMarkup } from "./markdown_dialect.js";
import { sanitize } from "./sanitize.js";

const MAX_HIGHLIGHTED_LENGTH = 50_000;

hljs.configure({ hideUpgradeWarningAcceptNoSupportOrSecurityUpdates: true });

/** @param {Element} code */
function frameCode(code) {
  const language = code.className.replace("language-", "");
  const text = code.textContent?.replace(/\n$/, "") ?? "";
  const canHighlight = text.length <= MAX_HIGHLIGHTED_LENGTH && hljs.getLanguage(language);
  // The sanitiser would drop the first line's indent, if nothing stood around it.
  const content = canHighlight ? sanitize(`<span>${hljs.highlight(language, text, true).value}</span>`) : text;
  const box = make("pre", "", make("code", "", content));
  const copy = makeCopyButton("copyCode", () => box.textContent ?? "");
  code.parentElement?.replaceWith(
    make("figure", "", make("figcaption", "bar", make("span", "grow", language), copy), box),
  );
}

/**
 * @param {Element} wide
 * @param {HTMLElement} scroller
 */
function wrap(wide, scroller) {
  wide.replaceWith(scroller);
  scroller.append(wide);
}

/** @param {MarkdownToken} token */
function drawBlock(token) {
  const block = make("div", "", sanitize(toMarkup(token)));
  block.querySelectorAll("pre > code").forEach(frameCode);
  for (const table of block.querySelectorAll("table")) wrap(table, make("div", "table"));
  for (const formula of block.querySelectorAll("math[display=block]")) wrap(formula, make("span", "formula"));
  return block;
}

/**
 * Keeps the frame of code that is still growing, so that it can be scrolled and copied meanwhile.
 * @param {Element} old
 * @param {Element} block
 */
function replaceBlock(old, block) {
  const [oldFrame, frame] = [old, block].map((each) => each.querySelector(":scope > figure"));
  const code = frame?.querySelector("code");
  if (code && oldFrame?.firstChild?.textContent === frame?.firstChild?.textContent) {
    oldFrame?.querySelector("code")?.replaceWith(code);
  } else {
    old.replaceWith(block);
  }
}

/** Text that grows. Only the blocks that have changed are drawn again, so a selection in the others lasts. */
export class MarkdownView {
  element = make("div", "prose");
  #text = "";
  /** What each child was drawn from. @type {string[]} */
  #sources = [];

  /** @param {string} text */
  show(text) {
    if (text === this.#text) return;
    this.#text = text;
    try {
      this.#drawChanges();
    } catch {
      // Nesting deep enough to overflow the parser's stack, as a model that repeats itself can write.
      this.element.replaceChildren(make("div", "plain", text));
      this.#sources = [];
    }
  }

  #drawChanges() {
    const { blocks, references } = splitIntoBlocks(this.#text);
    const sources = blocks.map((token) => token.raw.trimEnd() + references);
    for (const [i, token] of blocks.entries()) {
      if (sources[i] === this.#sources[i]) continue;
      const old = this.element.children[i];
      if (old) replaceBlock(old, drawBlock(token));
      else this.element.append(drawBlock(token));
    }
    while (this.element.children.length > blocks.length) this.element.lastChild?.remove();
    this.#sources = sources;
  }
}
