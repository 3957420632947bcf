// Keeps unsaved edits in local storage, by tenant and subject, so that they outlive the tab and the sign-in.
// For each field a draft has `seen`, the stored text that the reviewer last acknowledged, and `edit` if it was edited.
// Forms have autocomplete="off", since a browser restores controls by index, into whichever subject has that index.

import { createButton, createElement, queryAll } from "./dom.js";
import { getTenant, postRequest } from "./requests.js";

const KEY_PREFIX = "draft:";
const TTL_MILLISECONDS = 30 * 86_400_000;
const MAX_UNEDITED_DRAFTS = 50;

const formatStorageKey = (name) => `${KEY_PREFIX}${getTenant()}:${name}`;
const getStorageKey = (root) => formatStorageKey(root.dataset.draft);
const writeDraft = (key, fields) => localStorage.setItem(key, JSON.stringify({ savedAt: Date.now(), fields }));
const readDraft = (key) => JSON.parse(localStorage.getItem(key)) ?? { fields: {} };
const hasEdits = (draft) => Object.values(draft.fields).some((field) => "edit" in field);
const listControls = (root) => queryAll("[data-field]", root);
// The control of a radio group is its fieldset.
const getDefaultValue = (control) => control.defaultValue ?? control.querySelector("[checked]").value;
const getValue = (control) => control.value ?? control.querySelector(":checked").value;

function setValue(control, value) {
  if (!control.matches("fieldset")) control.value = value;
  for (const radio of queryAll("[type=radio]", control)) if (radio.value === value) radio.checked = true;
}

export const deleteDraft = (element) => localStorage.removeItem(getStorageKey(element));

function saveDraft(root) {
  const { fields } = readDraft(getStorageKey(root));
  for (const control of listControls(root)) {
    const stored = getDefaultValue(control);
    const seen = fields[control.dataset.field]?.seen ?? stored;
    fields[control.dataset.field] = getValue(control) === stored ? { seen } : { seen, edit: getValue(control) };
  }
  writeDraft(getStorageKey(root), fields);
}

function restoreDraft(root) {
  const { fields } = readDraft(getStorageKey(root));
  const controls = new Map(listControls(root).map((control) => [control.dataset.field, control]));
  const edits = Object.entries(fields).filter(([, field]) => "edit" in field);
  for (const [name, { edit }] of edits) if (controls.has(name)) setValue(controls.get(name), edit);
  if (!root.matches("[data-item]")) saveDraft(root);
  if (edits.length) showRestoredEdits(root, edits.filter(([name]) => !controls.has(name)));
  const changed = [...controls].filter(([name, control]) => fields[name] && fields[name].seen !== getDefaultValue(control));
  if (changed.length) showChanges(root, changed, fields);
}

// `orphans` are the edits of fields that the page no longer has. They are shown for copying.
function showRestoredEdits(root, orphans) {
  const discardEdits = () => {
    deleteDraft(root);
    location.reload();
  };
  const message = orphans.length ? "These unsaved edits no longer have a field on this page." : "Your unsaved edits were restored.";
  const texts = orphans.map(([, { edit }]) => createElement("pre", { tabIndex: 0 }, edit));
  root.prepend(createElement("div", { className: "notice" }, message, createButton("Discard them", discardEdits), ...texts));
}

async function showChanges(root, changed, fields) {
  const acknowledgeChanges = () => {
    const draft = readDraft(getStorageKey(root));
    for (const [name, control] of changed) draft.fields[name] = { ...draft.fields[name], seen: getDefaultValue(control) };
    writeDraft(getStorageKey(root), draft.fields);
    notice.remove();
  };
  const notice = createElement("div", { className: "notice changes" }, "This has changed since you last read it.");
  notice.append(createButton("Mark as read", acknowledgeChanges));
  root.prepend(notice);
  for (const [name, control] of changed) {
    const body = JSON.stringify({ path: name, old: fields[name].seen, new: getDefaultValue(control) });
    const { lines = [] } = await postRequest("diff", body);
    const rows = lines.map((line) => createElement("span", { className: { "+": "added", "-": "removed" }[line[0]] ?? "" }, `${line}\n`));
    const remark = "edit" in fields[name] ? ". Your edit below does not have this change." : "";
    notice.append(createElement("p", { className: "file" }, name + remark), createElement("pre", { className: "diff", tabIndex: 0 }, ...rows));
  }
}

// A card's buttons would decide on the stored text and drop the edit, so only its link stays.
function markEditedCard(card) {
  if (!hasEdits(readDraft(formatStorageKey(card.dataset.draftOf)))) return;
  for (const control of queryAll(".decide, .select", card)) control.remove();
  card.querySelector(".labels").append(createElement("span", { className: "badge warn" }, "unsaved edits"));
}

// The files that a card has shown count as read, so that its page can show what changes afterwards.
function recordShownFiles(card) {
  const key = formatStorageKey(card.dataset.draftOf);
  const shown = queryAll("[data-shown]", card).map((file) => [file.dataset.shown, { seen: file.textContent }]);
  writeDraft(key, { ...Object.fromEntries(shown), ...readDraft(key).fields });
}

function deleteOldDrafts() {
  const drafts = Object.keys(localStorage).filter((key) => key.startsWith(KEY_PREFIX)).map((key) => ({ key, ...readDraft(key) }));
  const unedited = drafts.filter((draft) => !hasEdits(draft)).sort((first, second) => second.savedAt - first.savedAt);
  const expired = drafts.filter((draft) => draft.savedAt < Date.now() - TTL_MILLISECONDS);
  for (const { key } of [...expired, ...unedited.slice(MAX_UNEDITED_DRAFTS)]) localStorage.removeItem(key);
}

export function restoreDrafts() {
  deleteOldDrafts();
  queryAll("[data-draft]").forEach(restoreDraft);
  queryAll("[data-draft-of]").forEach(markEditedCard);
}

document.addEventListener("input", ({ target }) => {
  const root = target.closest("[data-draft]");
  if (root) saveDraft(root);
});

document.addEventListener("toggle", ({ target }) => {
  if (target.open && target.matches("[data-draft-of] .review")) recordShownFiles(target.closest("form"));
}, { capture: true });
