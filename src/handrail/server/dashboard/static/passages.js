// Passages that were cut as injections. Nothing waits for them, so they are not counted with the calls.

import { get, post } from "./api.js";
import { block, h, show, sync } from "./dom.js";
import { actionForm, badge, count, empty, facts, link, relative, runLink, toast } from "./parts.js";

export function passages(chosen, refresh) {
  const [list, more, nothing] = [h("div.passages"), h("div"), h("div")];
  let isCurrent = false;
  const reload = () => {
    isCurrent = false;
    return refresh();
  };
  const release = (passage) => post(`passages/${passage.id}/release`).then(() => toast("Passage released.")).then(reload);
  const card = (passage) =>
    actionForm("form.card.passage", () => release(passage),
      h("header",
        h("div", "From ", h("bdi.name", passage.tool ?? "a scanned text"), " ",
          passage.released_by ? badge(`released by ${passage.released_by}`, "good") : badge("cut", "warn")),
        !passage.released_by && h("button", { "data-item": true }, "Release")),
      block(passage.text),
      !passage.is_whole && h("p.aside", "This is only its start. The passage was too long to keep."),
      facts([
        ["Passage", h("a", { href: link("inbox", { tab: "passages", id: passage.id }) }, passage.id)],
        ["File", passage.file],
        ["Agent", passage.agent],
        ["Run", passage.run_id && runLink(passage.agent, passage.run_id)],
        ["Cut", relative(passage.cut_at)],
      ]));

  async function update() {
    // A list that moved by itself could put another passage under the pointer.
    if (isCurrent) return;
    const found = chosen ? { passages: [await get(`passages/${encodeURIComponent(chosen)}`)], total: 1 } : await get("passages");
    sync(list, found.passages, card);
    const unlisted = found.total - found.passages.length;
    show(more, unlisted, () => h("p.aside", `And ${count(unlisted)} older.`));
    show(nothing, !found.total, () =>
      empty("check", "Nothing has been cut", "When a tool's result gives the model orders, that passage is taken out and kept here."));
    isCurrent = true;
  }

  return { nodes: [list, more, nothing], refresh: update };
}
