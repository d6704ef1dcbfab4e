// Markdown as the models write it.

const DISPLAY_MATHS = /^(?:\$\$((?:(?!\$\$|\n\n)[^])+)\$\$|\\\[((?:(?!\\\]|\n\n)[^])+)\\\])/;
// "$5 or $10" is no formula: a closing dollar has no digit after it, and spaces only if the opening one has them too.
const INLINE_MATHS = /^(?:\\\((.+?)\\\)|\$([^\s$`](?:[^$`\n]*[^\s$`])?)\$(?!\w)|\$ ([^$`\n]+) \$(?! ?\d))/;
// CommonMark does not close emphasis between punctuation and a letter, which Chinese does not part with a space.
const CHINESE_STRONG = /^\*\*(?=[^*\n]*[\u3000-\u9fff\uff00-\uffef])([^\s*](?:[^*\n]*[^\s*])?)\*\*(?!\*)/;
const FENCED_CODE = /^([ \t>]*)(?:(?:[-*+]|\d+[.)]) +)?(`{3,}|~{3,})[^`\n]*\n[^]*?(?:^[ \t>]*\2|(?![^]))/gm;
const HIDDEN_TAB = "\ufdd0"; // a noncharacter

/**
 * marked turns tabs into spaces, which breaks a copied Makefile. Those that indent the fence itself are left to it.
 * @param {string} text
 */
function hideTabsInCode(text) {
  return text.replace(FENCED_CODE, (code, indent) =>
    code.replace(/^.*\t.*/gm, (line) => {
      const kept = line.startsWith(indent) ? indent : "";
      return kept + line.slice(kept.length).replaceAll("\t", HIDDEN_TAB);
    }));
}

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
  return {
    name,
    level,
    start: (source) => source.match(opening)?.index,
    tokenizer(source) {
      const match = pattern.exec(source);
      return match ? { type: name, raw: match[0], text: match.slice(1).join("") } : undefined;
    },
    renderer({ raw, text = "" }) {
      try {
        // Browsers draw MathML themselves, with no fonts or styles to load.
        return katex.renderToString(text, { output: "mathml", displayMode: pattern === DISPLAY_MATHS, strict: false });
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
  // HTML stays text, apart from the <br> that table cells need. False hands over to the usual rule.
  tokenizer: {
    html: () => undefined,
    tag: (/** @type {string} */ source) => /^<br ?\/?>/i.test(source) ? false : undefined,
  },
  extensions: [
    mathsRule("blockMaths", "block", /\n(?:\$\$|\\\[)\n/, DISPLAY_MATHS),
    mathsRule("displayMaths", "inline", /\$/, DISPLAY_MATHS),
    mathsRule("inlineMaths", "inline", /\$/, INLINE_MATHS),
    chineseStrong,
  ],
});

/** @param {string} text */
export function splitIntoBlocks(text) {
  const tokens = marked.lexer(hideTabsInCode(text));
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
  return marked.parser([block]).replaceAll(HIDDEN_TAB, "\t");
}
