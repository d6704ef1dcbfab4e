import { startChat } from "./api.js";
import { makeMessage } from "./conversation.js";
import { Trouble } from "./notices.js";
import { readSetting, samplingFields } from "./settings.js";

/** @import { Chunk, Progress } from "./api.js" */
/** @import { Message } from "./conversation.js" */

/** @param {Message} message */
function toApiMessage({ role, text, reasoning, pictures }) {
  if (role === "assistant") return { role, content: text, reasoning };
  if (pictures.length === 0) return { role, content: text };
  return {
    role,
    content: [...pictures.map((url) => ({ type: "image_url", image_url: { url } })), { type: "text", text }],
  };
}

/** A reply from the request to its end. */
export class Reply {
  message;
  /** Null while it is queued. @type {Progress | null} */
  progress = null;
  #history;
  #stopper = new AbortController();

  /** @param {Message[]} history */
  constructor(history) {
    this.#history = history;
    this.message = makeMessage("assistant", history.at(-1)?.id ?? "");
  }

  get signal() {
    return this.#stopper.signal;
  }

  stop() {
    this.#stopper.abort();
  }

  /**
   * Throws if the server does not take the request.
   * @param {boolean | undefined} thinks
   */
  start(thinks) {
    const system = readSetting("system").trim() ? [{ role: "system", content: readSetting("system") }] : [];
    // A model that is shown an empty reply of its own learns to give one.
    const said = this.#history.filter((message) => message.role === "user" || message.text);
    const request = { messages: [...system, ...said.map(toApiMessage)], enable_thinking: thinks, ...samplingFields() };
    return startChat(request, this.signal);
  }

  /**
   * The message has an ending afterwards, whatever happens.
   * @param {AsyncGenerator<Chunk>} chunks
   * @param {() => void} onChange
   */
  async read(chunks, onChange) {
    const message = this.message;
    try {
      for await (const { choices: [choice], timings, prompt_progress } of chunks) {
        message.text += choice.delta.content ?? "";
        message.reasoning += choice.delta.reasoning ?? "";
        message.timings = timings ?? message.timings;
        message.ending = choice.finish_reason ?? "";
        this.progress = prompt_progress ?? this.progress;
        onChange();
      }
    } catch (error) {
      const trouble = Trouble.from(error);
      message.ending ||= this.signal.aborted ? "stopped" : trouble.phrase === "lost" ? "lost" : "failed";
      message.error = trouble.message;
      this.stop();
    }
  }
}
