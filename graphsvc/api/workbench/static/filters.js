// Applies a change of filter without a reload, so that the focus stays in the control.

import { queryAll } from "./dom.js";

const POSITION_PARAMETERS = ["page", "after"];

let shownSearch = location.search;
let pendingRequest = null;

function buildFilterUrl(form) {
  const url = new URL(location.pathname + location.search, location);
  const values = Object.fromEntries(new FormData(form));
  const period = form.querySelector("#period")?.value ?? "custom";
  if (period !== "custom") Object.assign(values, { since: period, until: "" });
  for (const name of POSITION_PARAMETERS) values[name] = "";
  for (const [name, value] of Object.entries(values)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  return url;
}

async function applyFilters(form) {
  const url = buildFilterUrl(form);
  pendingRequest?.abort();
  const { signal } = (pendingRequest = new AbortController());
  const html = await fetch(url, { signal }).then((response) => response.text()).catch(() => "");
  if (signal.aborted) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  const regions = queryAll("[data-region]");
  if (!regions.every((region) => page.getElementById(region.id))) return location.assign(url);
  const focusedId = document.activeElement.id;
  for (const region of regions) region.replaceWith(page.getElementById(region.id));
  document.getElementById(focusedId)?.focus();
  document.title = page.title;
  if (url.search !== shownSearch) history.pushState(null, "", url);
  shownSearch = url.search;
  document.dispatchEvent(new Event("pageupdate"));
}

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters :is(select, [type=date])")) applyFilters(target.form);
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches(".filters")) return;
  event.preventDefault();
  applyFilters(event.target);
});

window.addEventListener("popstate", () => {
  if (location.search !== shownSearch) location.reload();
});

// The back/forward cache keeps the controls as they were left, and subjects that may have been decided since.
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) location.reload();
});
