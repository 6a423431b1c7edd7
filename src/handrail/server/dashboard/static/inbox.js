import { get, post } from "./api.js";
import { h, show, sync } from "./dom.js";
import { actionForm, badge, count, empty, heading, link, relative, tabs, toast } from "./parts.js";
import { passages } from "./passages.js";
import { requestCard, riskBadge, statusBadge } from "./request.js";

export function inbox(params, refresh) {
  const tab = ["decided", "grants", "passages"].includes(params.tab) ? params.tab : null;
  const choices = [["Waiting", null], ["Decided", "decided"], ["Grants", "grants"], ["Cut passages", "passages"]];
  const view = tab === "grants" ? grants(refresh) : tab === "passages" ? passages(params.id, refresh) : requests(tab, params.id, refresh);
  const top = heading("Inbox", { decided: "Requests from the last 30 days.", grants: "Standing permission for similar calls.", passages: "Text that was kept from the model because it gives orders, newest first. Release only what is harmless." }[tab] ?? "Calls that wait for a person, oldest first.",
    tabs("Inbox", choices.map(([text, own]) => [text, link("inbox", { tab: own }), own === tab])));
  return { ...view, nodes: [top, view.nodes] };
}

function requests(tab, chosen, refresh) {
  const [list, more, detail, nothing] = [h("div.queue"), h("div"), h("div.detail"), h("div")];
  const split = h("div.split", { hidden: true }, h("div", list, more), detail);
  const markChosen = () => {
    for (const item of list.children) item.ariaCurrent = item.dataset.id === chosen ? "true" : null;
  };

  function choose(id) {
    chosen = id;
    if (split.isConnected) history.replaceState(null, "", link("inbox", { tab, id }));
    // The old request's buttons must not stand beside the new selection.
    detail.inert = true;
    markChosen();
    return refresh();
  }

  const item = (request) => {
    const onclick = (event) => {
      event.preventDefault();
      choose(request.id);
    };
    return h("a.card", { href: link("inbox", { tab, id: request.id }), "data-item": "select", "data-id": request.id, onclick },
      h("div", h("bdi.name", request.tool), tab ? statusBadge(request.status) : riskBadge(request)),
      h("p", request.reasons[0]),
      h("small", h("bdi", request.agent), " · ", relative(request.created_at)));
  };

  async function update() {
    const found = await get("approvals", { status: tab });
    // A choice is never changed for the reviewer, who may be about to click.
    const wanted = (chosen ??= found.requests[0]?.id);
    sync(list, found.requests, item);
    markChosen();
    const unlisted = found.total - found.requests.length;
    show(more, unlisted, () => h("p.aside", `And ${count(unlisted)} ${tab ? "older" : "newer"}.`));
    show(nothing, !wanted, () =>
      tab ? empty("inbox", "No decisions yet", "Requests stay here for 30 days after they are decided or expire.")
        : empty("check", "Nothing is waiting", "When the policy holds a call for approval, it appears here at once."));
    split.hidden = !wanted;
    split.classList.toggle("alone", !found.total);
    if (!wanted) return;
    const request = await get(`approvals/${encodeURIComponent(wanted)}`);
    if (wanted !== chosen) return;
    show(detail, request, () => requestCard(request, !tab, () => choose(null)));
    detail.inert = false;
  }

  return { nodes: [split, nothing], refresh: update, isLive: true };
}

function grants(refresh) {
  const [list, nothing] = [h("div.rows"), h("div")];
  const covers = { action: "This exact call to", tool: "Any call to", capability: "Any tool with the capability" };
  const revoke = (grant) => post(`grants/${grant.id}/revoke`).then(() => toast("Grant revoked.")).then(refresh);
  const row = (grant) =>
    actionForm("form.grant", () => revoke(grant),
      h("div",
        h("div", covers[grant.scope], " ", h("bdi.name", grant.subject), " ", grant.strong && badge("strong", "bad")),
        h("small", "For ", h("bdi", grant.agent), grant.upstream && [" on ", h("bdi", grant.upstream)],
          " · granted by ", h("bdi", grant.granted_by), " · ends ", relative(grant.expires_at))),
      h("button.danger", { "data-item": true }, "Revoke"));

  async function update() {
    const found = (await get("grants")).grants;
    sync(list, found, row);
    show(nothing, !found.length, () =>
      empty("clock", "No standing grants", "Approve a request for more than one call, and the grant is listed here until it ends."));
  }

  return { nodes: [list, nothing], refresh: update, isLive: true };
}
