import { fetchMetrics } from "./api.js";
import { dress, find, make, makeSvg } from "./dom.js";
import { formatNumber, say } from "./language.js";
import { Trouble } from "./notices.js";

/** @import { Phrase } from "./language.js" */
/** @typedef {(now: Record<string, number>, rate: (name: string) => number) => [value: number, text: string]} Gauge */

const INTERVAL_MS = 1000;
const POINTS = 60;

/** @type {(tokens: number) => [number, string]} */
const tokenRate = (tokens) => [tokens, say("tokenRate", tokens)];
/** @type {(part: number, whole: number) => [number, string]} */
const share = (part, whole) => whole > 0 ? [part / whole, `${formatNumber(100 * part / whole)}%`] : [0, "–"];
/** @type {(bytes: number) => string} */
const size = (bytes) =>
  bytes < 2 ** 30 ? `${formatNumber(bytes / 2 ** 20)} MiB` : `${formatNumber(bytes / 2 ** 30)} GiB`;

/** A plot's top is its highest value, and at least 1. @type {[Phrase, Gauge][]} */
const GAUGES = [
  ["decodePlot", (_, rate) => tokenRate(rate("vllm:generation_tokens_total"))],
  ["prefillPlot", (_, rate) => tokenRate(rate("qwick:prefilled_tokens_total"))],
  [
    "queuePlot",
    (
      { "vllm:num_requests_running": running, "vllm:num_requests_waiting": waiting },
    ) => [running + waiting, `${running} + ${waiting}`],
  ],
  ["memoryPlot", ({ process_resident_memory_bytes: bytes }) => [bytes, size(bytes)]],
  ["cachePlot", (now) => share(now["qwick:cache_used_bytes"], now["qwick:cache_capacity_bytes"])],
  ["hitsPlot", (now) => share(now["vllm:prefix_cache_hits_total"], now["vllm:prefix_cache_queries_total"])],
];

class Plot {
  #reading = make("strong", "", "–");
  #curve = makeSvg("path", {});
  /** @type {number[]} */
  #values = [];

  /**
   * @param {Phrase} title
   * @param {Gauge} gauge
   */
  constructor(title, gauge) {
    this.gauge = gauge;
    const frame = { viewBox: `1 -0.1 ${POINTS - 2} 1.15`, preserveAspectRatio: "none", "aria-hidden": "true" };
    const caption = make("figcaption", "", dress(make("span"), { text: title }), this.#reading);
    this.element = make("figure", "", caption, makeSvg("svg", frame, this.#curve));
  }

  reset() {
    this.#values = [];
  }

  /** @param {[number, string]} reading */
  add([value, text]) {
    this.#reading.textContent = text;
    this.#values = [...this.#values, value].slice(-POINTS);
    const top = Math.max(1, ...this.#values);
    const step = POINTS / Math.max(1, this.#values.length - 1);
    const points = this.#values.map((each, i) => `${(i * step).toFixed(2)} ${(1 - each / top).toFixed(3)}`);
    // The outline's other three sides lie outside the frame.
    this.#curve.setAttribute("d", `M0 2L${points.join("L")}V2`);
  }
}

/** The last minute of the server's /metrics, which it asks for only while it is on show. */
export class StatusView {
  #element = find("status", HTMLElement);
  #problem = Object.assign(make("p"), { hidden: true });
  #plots = GAUGES.map(([title, gauge]) => new Plot(title, gauge));
  /** @type {{time: number, metrics: Record<string, number>} | undefined} */
  #last;
  #isPolling = false;

  constructor() {
    this.#element.append(...this.#plots.map((plot) => plot.element), this.#problem);
    const toggle = find("toggle-status", HTMLButtonElement);
    toggle.addEventListener("click", () => {
      this.#element.hidden = !this.#element.hidden;
      toggle.setAttribute("aria-expanded", String(!this.#element.hidden));
      this.#poll();
    });
  }

  async #poll() {
    if (this.#isPolling) return;
    this.#isPolling = true;
    this.#last = undefined;
    for (const plot of this.#plots) plot.reset();
    while (!this.#element.hidden) {
      try {
        if (!document.hidden) this.#add(await fetchMetrics());
        this.#problem.hidden = true;
      } catch (error) {
        this.#problem.textContent = Trouble.from(error).headline;
        this.#problem.hidden = false;
      }
      await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS));
    }
    this.#isPolling = false;
  }

  /** @param {Record<string, number>} metrics */
  #add(metrics) {
    const [time, last] = [performance.now() / 1000, this.#last];
    // Counters start again with the server.
    const rate = (/** @type {string} */ name) =>
      last ? Math.max(0, metrics[name] - last.metrics[name]) / (time - last.time) : 0;
    for (const plot of this.#plots) plot.add(plot.gauge(metrics, rate));
    this.#last = { time, metrics };
  }
}
