// TeX formulas, as MathML: browsers draw that themselves, with no fonts or styles to load.

export const DISPLAY_MATHS = /\$\$((?:(?!\$\$|\n\n)[^])+)\$\$|\\\[((?:(?!\\\]|\n\n)[^])+)\\\]/;
// "$5 or $10" is no formula: a closing dollar has no digit after it, and spaces only if the opening one has them too.
export const INLINE_MATHS =
  /\\\((.+?)\\\)|\$(?!\s)((?:\\.|[^\\$`\n])*(?:\\.|[^\\$`\s]))\$(?!\w)|\$ ([^$`\n]+) \$(?! ?\d)/;

/**
 * Chromium ignores `mathvariant`. Each alphabet's first letter in Unicode, and the letters that lie elsewhere.
 * @type {Record<string, [number, string]>}
 */
const ALPHABETS = {
  "double-struck": [0x1d538, "ℂℍℕℙℚℝℤ"],
  script: [0x1d49c, "ℬℰℱℋℐℒℳℛℯℊℴ"],
  fraktur: [0x1d504, "ℭℌℑℜℨ"],
};

/**
 * @param {string} letter in ASCII
 * @param {[number, string]} alphabet
 */
function respell(letter, [first, strays]) {
  const index = letter.charCodeAt(0) - (letter < "a" ? 65 : 97 - 26);
  return [...strays].find((stray) => stray.normalize("NFKC") === letter) ?? String.fromCodePoint(first + index);
}

/**
 * Throws if it is not TeX.
 * @param {string} source
 * @param {boolean} displayMode
 */
export function toMathMl(source, displayMode) {
  return katex.renderToString(source, { output: "mathml", displayMode, strict: false }).replace(
    / mathvariant="(double-struck|script|fraktur)">([A-Za-z])</g,
    (_, variant, letter) => `>${respell(letter, ALPHABETS[variant])}<`,
  );
}
