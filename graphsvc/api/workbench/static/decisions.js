// Sends decisions in the background, so that an error leaves the reviewer's edits on the page.

import { createElement, queryAll } from "./dom.js";
import { deleteDraft } from "./drafts.js";
import { postRequest } from "./requests.js";

const listSelectedCards = () => queryAll("form.card:has(.select input:checked)");

function showError(form, { code, message }) {
  const alert = createElement("div", { className: "warning", role: "alert" }, message.replaceAll("`", ""));
  if (code === "FLAGGED") {
    const checkbox = createElement("input", { type: "checkbox", name: "force" });
    alert.append(createElement("label", { className: "confirmation" }, checkbox, " I have read it, and want it although it is flagged"));
  } else if (code === "CONFLICT") {
    alert.append(" ", createElement("a", { href: form.querySelector("a.title")?.href ?? "" }, "Show what changed"));
  }
  (form.querySelector(".decide") ?? form).append(alert);
  alert.scrollIntoView({ block: "nearest" });
}

// Resolves to whether the decision was stored.
async function sendDecision(form, action, reason) {
  const body = new URLSearchParams(new FormData(form));
  body.set("action", action);
  if (reason) body.set("reason", reason);
  // Edited or not, so that the stored files are always the visible ones.
  for (const file of queryAll("textarea[data-path]", form)) {
    if (file.checkVisibility()) body.set(`file:${file.dataset.path}`, file.value);
  }
  const { error } = await postRequest("decisions", body);
  form.querySelector("[role=alert]")?.remove();
  if (error) showError(form, error);
  else if (form.dataset.draft) deleteDraft(form);
  return !error;
}

async function submitForm(form, button) {
  if (!(await sendDecision(form, button.value))) return;
  sessionStorage.focusIndex = queryAll("[data-item]").indexOf(form);
  if (form.dataset.next) location.assign(form.dataset.next);
  else location.reload();
}

// Each card is a decision of its own, so one that fails stays on the page with its error.
async function submitSelection(bar, button) {
  let hasError = false;
  for (const card of listSelectedCards()) {
    const action = card.querySelector(`[data-key=${button.value}]`).value;
    if (await sendDecision(card, action, bar.elements.reason.value)) card.remove();
    else hasError = true;
  }
  if (hasError) updateSelectionBar();
  else location.reload();
}

function updateSelectionBar() {
  const bar = document.getElementById("selection");
  if (!bar) return;
  const count = listSelectedCards().length;
  bar.hidden = !count;
  bar.querySelector("output").textContent = `${count} selected`;
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  await (form.matches("#selection") ? submitSelection(form, button) : submitForm(form, button));
  form.ariaBusy = null;
});

document.addEventListener("input", ({ target }) => {
  // A confirmation applies only to the wording that was flagged.
  if (target.name === "text") for (const checkbox of queryAll("[name=force]", target.form)) checkbox.checked = false;
  if (!target.matches(".select input")) return;
  // A selected candidate shows its files, so that none is approved unseen.
  if (target.checked) target.form.querySelector("details.review")?.setAttribute("open", "");
  updateSelectionBar();
});
