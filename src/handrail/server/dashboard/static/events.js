// Audit entries as a timeline, and the view that searches all of them.

import { get } from "./api.js";
import { block, h, icon, show, sync } from "./dom.js";
import { badge, capital, clock, day, dollars, duration, empty, facts, filters, heading, link, nameFilter, pager, runLink, searchBox, select, toneOf } from "./parts.js";

const KINDS = [["", "Any kind"], ["call", "Tool calls"], ["model", "Model calls"], ["content", "Scans"], ["spend", "Spend"], ["operator", "People's acts"]];
const OUTCOMES = [["", "Any outcome"], ["refused", "Refused or held"], ["findings", "With findings"],
  ...["ok", "pending", "blocked", "halted", "error", "faked", "unfinished"].map((word) => [word, capital(word)])];
const ACTS = { approve: "Approved", deny: "Denied", kill: "Kill switch on", resume: "Resumed", release_passage: "Released a passage from" };
const HIT_VERBS = { redact: "redacted", block: "blocked", log: "logged", approve: "held" };

export const eventFilters = (params) => [
  select({ name: "kind", "aria-label": "Kind" }, KINDS, params.kind),
  select({ name: "outcome", "aria-label": "Outcome" }, OUTCOMES, params.outcome),
];

function titleOf(entry) {
  if (entry.kind !== "operator") return h("bdi.name", entry.tool ?? entry.model ?? (entry.kind === "content" ? "scan" : entry.kind));
  const subject = entry.tool ?? entry.name;
  return h("span.act", ACTS[entry.act] ?? capital(entry.act.replaceAll("_", " ")), subject && [" ", h("bdi.name", subject)], entry.by && [" by ", h("bdi", entry.by)]);
}

function gistOf(entry) {
  if (entry.outcome === "pending" && entry.reasons?.length) return entry.reasons.join(" ");
  if (entry.error) return entry.error.cause;
  if (entry.would_refuse) return `Would have been refused: ${entry.would_refuse[0].cause}`;
  if (entry.kind !== "call") return entry.reason;
  if (entry.args._truncated) return entry.args.preview.slice(0, 300);
  return Object.entries(entry.args).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join(", ").slice(0, 300);
}

const hitChip = (hit) =>
  badge(`${HIT_VERBS[hit.action] ?? hit.action} ${hit.category}${hit.count > 1 ? ` ×${hit.count}` : ""}`, hit.action === "block" ? "bad" : "violet");

function detailsOf(entry) {
  const request = entry.approval_id ?? entry.error?.details?.approvalId;
  const passages = new Set(entry.passage ? [entry.passage] : (entry.hits ?? []).flatMap((hit) => hit.passages ?? []));
  return h("div.more",
    facts([
      ["Entry", `#${entry.seq}${entry.writer ? ` of writer ${entry.writer}` : ""}`],
      ["Cost", entry.usd && dollars(entry.usd)],
      ["Agent", entry.agent],
      ["Run", entry.run_id && runLink(entry.agent, entry.run_id)],
      ["Capability", entry.capability],
      ["Risk", entry.risk_score],
      ["Mode", entry.mode],
      ["Approved by", entry.approved_by],
      ["Request", request && h("a", { href: link("inbox", { id: request }) }, request)],
      ...[...passages].map((id) => ["Passage", h("a", { href: link("inbox", { tab: "passages", id }) }, id)]),
    ]),
    entry.reasons?.length > 0 && h("ul", entry.reasons.map((reason) => h("li", reason))),
    entry.args && block(JSON.stringify(entry.args, null, 2)),
    h("details", h("summary", "The whole entry"), block(JSON.stringify(entry, null, 2))));
}

function eventRow(entry, namesRun) {
  const outcome = entry.stage === "executing" ? "unfinished" : entry.outcome;
  const gist = gistOf(entry);
  const ontoggle = () => row.children.length === 1 && row.append(detailsOf(entry));
  const row = h("details.event", { ontoggle },
    h("summary", { "data-item": true },
      h("time", { datetime: entry.ts }, clock(entry.ts), h("small", day(entry.ts))),
      h(`span.node.${outcome === "ok" ? "plain" : toneOf(outcome ?? entry.act)}`, { title: entry.kind }, icon(entry.kind)),
      h("div.what",
        h("div", titleOf(entry), outcome && outcome !== "ok" && badge(outcome),
          entry.approved_by && badge(`approved by ${entry.approved_by}`, "good"), (entry.hits ?? []).map(hitChip)),
        gist && h("p", gist)),
      h("div.figures",
        h("span", [entry.usd && dollars(entry.usd), entry.latency_ms != null && duration(entry.latency_ms)].filter(Boolean).join(" · ")),
        namesRun && entry.run_id && h("small", h("bdi", entry.agent), " / ", h("bdi", entry.run_id)))));
  return row;
}

/** Whoever edits the log can give an entry any shape. */
export const orRaw = (render) => (entry) => {
  try {
    return render(entry);
  } catch {
    return h("div.more", badge("malformed entry", "bad"), block(JSON.stringify(entry, null, 2)));
  }
};

export function timeline(view, params, whenEmpty) {
  const [caveat, list, nothing, pages] = [h("div"), h("div.rows.timeline"), h("div"), h("div")];
  return {
    nodes: [caveat, list, nothing, pages],
    async refresh() {
      const { events, next, notice } = await get("events", params);
      show(caveat, notice, () => h("p.banner.info", notice));
      sync(list, events, orRaw((entry) => eventRow(entry, !params.run)));
      show(nothing, !events.length && { ...params }, whenEmpty);
      show(pages, [params, next], () => pager(view, params, next));
    },
  };
}

export function search(params, refresh) {
  const [agent, tool] = [nameFilter("agent", params.agent), nameFilter("tool", params.tool)];
  const until = h("label", { title: "The last day to include, in UTC" }, "Up to", h("input", { type: "date", name: "until", value: params.until }));
  const list = timeline("search", params, () =>
    Object.values(params).some(Boolean) ? empty("search", "Nothing matches", "Try fewer words or filters. Personal data and secrets are masked in the log, so they cannot be found.")
      : empty("search", "No events yet", "Every model call, tool call and decision becomes searchable here."));
  return {
    nodes: [
      heading("Search", "Everything in the audit log, newest first."),
      filters("search", params, refresh, searchBox("Tools, arguments, reasons", params.q), eventFilters(params), agent, tool, until),
      list.nodes,
    ],
    async refresh() {
      const [names] = await Promise.all([get("names"), list.refresh()]);
      agent.offer(names.agents);
      tool.offer(names.tools);
    },
  };
}
