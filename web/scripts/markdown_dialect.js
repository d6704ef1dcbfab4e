// Markdown as the models write it.
import { shield, unshield } from "./markdown_shield.js";
import { DISPLAY_MATHS, INLINE_MATHS, toMathMl } from "./maths.js";

// CommonMark does not close emphasis between punctuation and a letter, which Chinese does not part with a space.
const CHINESE_STRONG = /^\*\*(?=[^*\n]*(?:\*\*)?[\u3000-\u9fff\uff00-\uffef])([^\s*](?:[^*\n]*[^\s*])?)\*\*(?!\*)/;
// Nor does a space follow an address there.
const ADDRESS_BEFORE_PUNCTUATION = /^(?:https?:\/\/|www\.)\S+?(?=[\u3000-\u303f\uff00-\uffef])/;

const usual = marked.Tokenizer.prototype;

/** @param {string} text */
function escapeMarkup(text) {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/**
 * @param {string} name
 * @param {MarkdownExtension["level"]} level
 * @param {RegExp} opening
 * @param {RegExp} pattern
 * @returns {MarkdownExtension}
 */
function mathsRule(name, level, opening, pattern) {
  const atStart = new RegExp(pattern.source, "y");
  return {
    name,
    level,
    start: (source) => source.match(opening)?.index,
    tokenizer(source) {
      atStart.lastIndex = 0;
      const match = atStart.exec(source);
      return match ? { type: name, raw: match[0], text: match.slice(1).join("") } : undefined;
    },
    renderer({ raw, text = "" }) {
      try {
        return toMathMl(unshield(text), pattern === DISPLAY_MATHS);
      } catch {
        return escapeMarkup(raw);
      }
    },
  };
}

/** @type {MarkdownExtension} */
const chineseStrong = {
  name: "chineseStrong",
  level: "inline",
  start: () => undefined, // plain text ends at an asterisk anyway
  tokenizer(source) {
    const match = CHINESE_STRONG.exec(source);
    return match ? { type: "strong", raw: match[0], tokens: this.lexer.inlineTokens(match[1]) } : undefined;
  },
};

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  // False hands over to the usual rule.
  tokenizer: {
    // HTML stays text, apart from the <br> that table cells need.
    html: () => undefined,
    tag: (/** @type {string} */ source) => /^<br ?\/?>/i.test(source) ? false : undefined,
    // "5~10" is a range.
    del: (/** @type {string} */ source) => source.startsWith("~~") ? false : undefined,
    // The usual rule sees code that is still open only when its last line is whole.
    fences(/** @type {string} */ source) {
      return /^ {0,3}(?:```|~~~)/.test(source) && !source.endsWith("\n") && usual.fences.call(this, `${source}\n`);
    },
    url(/** @type {string} */ source) {
      const address = ADDRESS_BEFORE_PUNCTUATION.exec(source);
      return address ? usual.url.call(this, address[0]) : false;
    },
  },
  extensions: [
    mathsRule("blockMaths", "block", /\n(?:\$\$|\\\[)[^]*?(?:\$\$|\\\])/, DISPLAY_MATHS),
    mathsRule("displayMaths", "inline", /\$/, DISPLAY_MATHS),
    mathsRule("inlineMaths", "inline", /\$/, INLINE_MATHS),
    chineseStrong,
  ],
});

/** @param {string} text */
export function splitIntoBlocks(text) {
  const tokens = marked.lexer(shield(text));
  return { blocks: tokens.filter((token) => token.type !== "space"), references: JSON.stringify(tokens.links) };
}

/**
 * The result is not yet sanitised.
 * @param {MarkdownToken} block
 */
export function toMarkup(block) {
  marked.walkTokens([block], (token) => {
    // Loading a picture would tell its host whatever the model had put in the address.
    if (token.type !== "image") return;
    token.type = "link";
    token.tokens = [{ type: "text", raw: "", text: token.text || escapeMarkup(token.href ?? "") }];
  });
  return unshield(marked.parser([block]));
}
