// Hides from marked the characters that it would take for layout, by swapping them for noncharacters.
import { DISPLAY_MATHS, INLINE_MATHS } from "./maths.js";

const [TAB, NEWLINE, PIPE] = "\ufdd0\ufdd1\ufdd2";

const FENCED_CODE =
  /^(?<indent>[ \t>]*)(?:(?:[-*+]|\d+[.)]) +)?(?<fence>`{3,}|~{3,})[^`\n]*\n[^]*?(?:^[ \t>]*\k<fence>|(?![^]))/;
const TABLE_ROW = /(?<row>^ *\|.*)/;
const CODE_SPAN = /`[^`\n]+`/;
// Two dollars in the middle of a line may be a price or a process id.
const FORMULA = new RegExp(String.raw`(?<formula>(?:^ *|(?=\\))(?:${DISPLAY_MATHS.source}))`);

/** @param {RegExp[]} patterns */
function anyOf(...patterns) {
  return new RegExp(patterns.map((pattern) => pattern.source).join("|"), "gm");
}

const PARTS = anyOf(FENCED_CODE, TABLE_ROW, CODE_SPAN, FORMULA);
const SPANS = anyOf(CODE_SPAN, INLINE_MATHS);

/**
 * marked turns tabs into spaces, which breaks a copied Makefile. Those that indent the fence itself are left to it.
 * @param {string} code
 * @param {string} indent
 */
function hideTabs(code, indent) {
  return code.replace(/^.*\t.*/gm, (line) => {
    const kept = line.startsWith(indent) ? indent : "";
    return kept + line.slice(kept.length).replaceAll("\t", TAB);
  });
}

/**
 * A pipe in code or a formula would end the cell, and push the last one off the row.
 * @param {string} row
 */
function hidePipes(row) {
  return row.replace(SPANS, (span) => span.replace(span.startsWith("`") ? /\\?\|/g : /\|/g, PIPE));
}

/** @param {string} text */
export function shield(text) {
  return text.replace(PARTS, (part, ...rest) => {
    const { indent, fence, row, formula } = rest.at(-1);
    if (fence) return hideTabs(part, indent);
    if (row) return hidePipes(part);
    // A formula's line of "=" would make a heading, and one that starts with "+" a list.
    return formula ? part.replace(/\n(?! *>)/g, NEWLINE) : part;
  });
}

/** @param {string} text */
export function unshield(text) {
  return text.replaceAll(TAB, "\t").replaceAll(NEWLINE, "\n").replaceAll(PIPE, "|");
}
