import { dress, make, makeButton } from "./dom.js";
import { say } from "./language.js";
import { announce, Trouble, warn } from "./notices.js";

/** @import { Phrase } from "./language.js" */

/** @param {string} text */
async function copy(text) {
  if (isSecureContext) return await navigator.clipboard.writeText(text);
  // A home server is reached over plain HTTP, where browsers offer only the old way.
  const box = make("textarea", "clipboard");
  box.value = text;
  box.readOnly = true;
  document.body.append(box);
  box.select();
  const isCopied = document.execCommand("copy");
  box.remove();
  if (!isCopied) throw new Error("the copy command was refused");
}

/**
 * @param {Phrase} label
 * @param {() => string} getText
 */
export function makeCopyButton(label, getText) {
  const button = makeButton({ icon: "copy", label }, async () => {
    try {
      await copy(getText());
    } catch {
      return warn("page", new Trouble("copyFailed"));
    }
    button.focus({ preventScroll: true });
    dress(button, { icon: "check" });
    announce(say("copied"));
    setTimeout(() => dress(button, { icon: "copy" }), 1500);
  });
  return button;
}
