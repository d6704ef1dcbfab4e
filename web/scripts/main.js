import { App } from "./app.js";
import { dress, find, isComposing, pickFiles } from "./dom.js";
import { setLanguage } from "./language.js";
import { warn } from "./notices.js";
import { onSettingsFailure, readSetting } from "./settings.js";
import { SettingsDialog } from "./settings_dialog.js";
import { StatusView } from "./status.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function applyAppearance() {
  document.documentElement.dataset.theme = readSetting("theme") || (prefersDark.matches ? "dark" : "light");
  setLanguage(readSetting("language"));
}

addEventListener("error", (event) => event.error && warn("page", event.error));
addEventListener("unhandledrejection", (event) => warn("page", event.reason));
for (const button of document.querySelectorAll("button")) dress(button, { icon: button.dataset.icon ?? "" });
applyAppearance();
prefersDark.addEventListener("change", applyAppearance);

const app = new App(() => dialog.open("key"));
const dialog = new SettingsDialog({
  onAppearance() {
    const language = document.documentElement.lang;
    applyAppearance();
    if (document.documentElement.lang !== language) app.redraw();
  },
  onClose: () => app.connection.check(),
});
new StatusView();
onSettingsFailure((error) => app.warnOfStorage(error));

find("export", HTMLElement).addEventListener("click", () => app.exportAll());
pickFiles(
  find("import", HTMLButtonElement),
  find("import-file", HTMLInputElement),
  ([file]) => file && app.import(file),
);

addEventListener("keydown", (event) => {
  if (isComposing(event) || document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") {
    if (app.sidebar.isDrawerOpen) app.sidebar.setDrawer(false);
    else app.stop();
  } else if (event.code === "KeyO" && event.shiftKey && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    app.navigate("");
  }
});
addEventListener("popstate", () => app.openFromAddress());
addEventListener("focus", () => app.refresh());
document.addEventListener("visibilitychange", () => document.hidden && app.saveReply());
addEventListener("beforeunload", (event) => app.isUnsettled && event.preventDefault());

app.openFromAddress();
app.connection.check();
