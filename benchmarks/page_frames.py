#!/usr/bin/env python3
"""Time the chat page's frames in Chromium while a reply streams, in a short chat and in one of 200 messages.

    .venv/bin/python benchmarks/page_frames.py HuggingFaceTB/SmolLM2-135M-Instruct

Every reply is the same Markdown, with a table, code and a formula. Run nothing else meanwhile.
"""

import argparse
import json
import shutil
import statistics

from playwright.sync_api import Page, Route, expect, sync_playwright
from serving import REPOSITORY, serve

SECTION = """## Sorting

Use **sorted** for a copy. It takes $O(n \\log n)$ steps at worst, and keeps the order of equal items.

| Algorithm | Stable |
| --- | --- |
| Timsort | yes |

```python
def newest(files):
    return sorted(files, key=lambda file: file.stat().st_mtime)[-3:]
```

"""
RECORD_FRAMES = """() => new Promise(resolve => {
    const times = [];
    const note = time => {
        const reply = document.getElementById("messages").lastElementChild;
        if (reply.ariaBusy === "true" && reply.querySelector(".answer > *")) times.push(time);
        else if (times.length) return resolve(times.slice(1).map((each, i) => each - times[i]));
        requestAnimationFrame(note);
    };
    requestAnimationFrame(note);
})"""


def export(count: int) -> bytes:
    blank: dict[str, object] = {"reasoning": "", "pictures": [], "ending": "stop", "error": "", "timings": None}
    turns = [{"role": "user", "text": "Go on."}, {"role": "assistant", "text": 2 * SECTION}]
    places = [{"id": f"m{i}", "parent": f"m{i - 1}" if i else "", "created": i} for i in range(count)]
    messages = [blank | turns[i % 2] | place for i, place in enumerate(places)]
    chat = {"id": "c", "title": "Sorting", "updated": 0, "leaf": f"m{count - 1}", "messages": messages}
    return json.dumps({"format": "qwick-chats", "version": 1, "conversations": [chat]}).encode()


def dictate(route: Route) -> None:
    """The history is left out, so that it need not fit the model."""
    request = json.loads(route.request.post_data or "")
    route.continue_(post_data=request | {"messages": request["messages"][-1:], "guided_choice": [12 * SECTION]})


def frame_times(page: Page, messages: int, slowdown: int) -> list[float]:
    page.route("**/v1/chat/completions", dictate)
    page.set_input_files("#import-file", {"name": "c.json", "mimeType": "application/json", "buffer": export(messages)})
    page.get_by_role("button", name="Sorting").click()
    expect(page.locator(".message")).to_have_count(messages)
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
    page.fill("#composer textarea", "More.")
    page.click("#send")
    return list(page.evaluate(RECORD_FRAMES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--qwick", default=str(REPOSITORY / "build/qwick"))
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    frames: dict[tuple[int, int], list[float]] = {(slowdown, count): [] for slowdown in (1, 4) for count in (2, 200)}
    with serve(options, "--threads", "1") as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for slowdown, count in options.turns * list(frames):
            with browser.new_page() as page:
                page.goto(f"http://127.0.0.1:{server.port}/")
                frames[slowdown, count] += frame_times(page, count, slowdown)
    print("| Slowed by | Messages | Median frame, ms | 99th percentile |\n| --- | --- | --- | --- |")
    for (slowdown, count), times in frames.items():
        cuts = statistics.quantiles(times, n=100)
        print(f"| {slowdown} | {count} | {cuts[49]:.0f} | {cuts[98]:.0f} |")


if __name__ == "__main__":
    main()
