import { post } from "./api.js";
import { h, icon } from "./dom.js";
import { actionForm, dialog, field, relative } from "./parts.js";

function confirm(title, content, button, act, refresh) {
  dialog(title, (close) =>
    actionForm("form", () => act().then(close).finally(refresh),
      content, h("div.actions", h("button", { type: "button", onclick: close }, "Cancel"), button)));
}

export function killButton(refresh) {
  const onclick = () => {
    const reason = h("input", { maxlength: 200, placeholder: "Optional" });
    const content = [
      h("p", "Every tool call and model call by every agent is refused until someone resumes. Calls that are already running finish."),
      field("Reason", reason, "Agents are told this."),
    ];
    confirm("Stop all calls?", content, h("button.danger.solid", "Stop now"), () => post("kill", { reason: reason.value }), refresh);
  };
  return h("button.danger", { onclick }, icon("stop"), "Kill switch");
}

export function killBanner({ source, reason, at }, refresh) {
  const content = () => [
    h("p", "Agents may call tools again, as far as the policy allows."),
    source === "env" && h("p", "The switch was set by a variable. Unset it wherever agents start, too."),
  ];
  const onclick = () => confirm("Resume calls?", content(), h("button.primary", "Resume now"), () => post("resume"), refresh);
  return h("div.banner.stopped", icon("stop"),
    h("span", h("strong", "All calls are stopped. "), reason && h("bdi", reason), at && [" (", relative(at), ")"]),
    h("button", { onclick }, "Resume"));
}
