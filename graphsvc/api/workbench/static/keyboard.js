// The single-key shortcuts. They act on the focused card of a list, or on the subject of a decision page.

import { queryAll } from "./dom.js";

function handleItemKey(item, key) {
  const files = item.querySelector("details.review");
  // The first key press only expands the card, so that nothing is decided before it is shown.
  if (files && (key === "o" || (!files.open && "ar".includes(key)))) files.open = !files.open;
  else if (key === "x") item.querySelector(".select input")?.click();
  else if (key === "a" || key === "r") item.querySelector(`[data-key=${key}]`)?.click();
  else if (item.matches("[data-item]")) item.querySelector("a.title")?.click();
  else if (key === "e") queryAll("textarea", item).find((field) => field.checkVisibility())?.focus();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const item = target.closest("[data-item]") ?? (key === "e" ? document.querySelector("form.decision") : target.closest("form.decision"));
  if (key === "Escape") return item?.focus();
  // Enter in a text input would press the form's first button, which approves.
  if (key === "Enter" && target.matches("input") && (item || target.closest("#selection"))) return event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) return;
  const items = queryAll("[data-item]");
  if (key === "/") document.getElementById("search").focus();
  else if (key === "j" || key === "k") items[items.indexOf(item) + (key === "j" ? 1 : -1)]?.focus();
  else if (item && ["o", "e", "x", "a", "r"].includes(key)) handleItemKey(item, key);
  else return;
  event.preventDefault();
});
