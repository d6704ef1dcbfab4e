const TEXT = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr input li ol p pre span strong ul";
const TABLES = "table tbody td th thead tr";
const MATHS = "annotation math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub " +
  "msubsup msup mtable mtd mtext mtr munder munderover semantics";
const ATTRIBUTES = "align checked class disabled href start title type accent accentunder columnalign display " +
  "displaystyle fence linethickness lspace mathvariant notation rspace scriptlevel separator stretchy width";

const OPTIONS = {
  ALLOWED_TAGS: [TEXT, TABLES, MATHS].join(" ").split(" "),
  ALLOWED_ATTR: ATTRIBUTES.split(" "),
  ALLOW_ARIA_ATTR: false,
  ALLOW_DATA_ATTR: false,
  RETURN_DOM_FRAGMENT: true,
};

// Debian 12's DOMPurify 2.4.1-2+deb12u1 reads this undeclared variable in every call, and would throw (Debian bug
// 1155077). A depth of 0 makes that misplaced check do nothing.
Object.assign(globalThis, { shadowNode: { __depth: 0 } });

/**
 * The one way by which markup becomes elements. None of those that it allows loads anything.
 * @param {string} markup
 */
export function sanitize(markup) {
  const fragment = DOMPurify.sanitize(markup, OPTIONS);
  for (const element of fragment.querySelectorAll("[href]")) {
    if (element instanceof HTMLAnchorElement && /^(https?:\/\/|mailto:)/i.test(element.getAttribute("href") ?? "")) {
      element.target = "_blank";
      element.rel = "noopener noreferrer";
    } else {
      element.removeAttribute("href");
    }
  }
  return fragment;
}
