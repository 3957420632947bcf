// The entry point of every page for a signed-in browser.

import "./decisions.js";
import "./filters.js";
import "./keyboard.js";
import { createElement, queryAll } from "./dom.js";
import { restoreDrafts } from "./drafts.js";
import { fetchStatus } from "./requests.js";

const POLL_MILLISECONDS = 2500;

async function pollImportProgress(initialStatus) {
  const status = document.hidden ? null : await fetchStatus();
  const banner = document.getElementById("progress");
  if (status?.waiting) {
    banner.textContent = `Importing: ${status.waiting.toLocaleString()} new or changed sessions are stored, and are being analysed.`;
    banner.hidden = false;
  } else if (initialStatus && status?.derivations > initialStatus.derivations && !banner.querySelector("a")) {
    banner.replaceChildren("There is something new. ", createElement("a", { href: location.pathname + location.search }, "Show it"));
    banner.hidden = false;
  }
  setTimeout(pollImportProgress, POLL_MILLISECONDS, initialStatus ?? (status?.error ? null : status));
}

function revealFragment() {
  const target = document.querySelector(":target");
  target?.closest("details")?.setAttribute("open", "");
  target?.scrollIntoView();
}

document.addEventListener("pageupdate", restoreDrafts);
window.addEventListener("load", revealFragment);
restoreDrafts();
queryAll("[data-item]")[sessionStorage.focusIndex]?.focus();
sessionStorage.removeItem("focusIndex");
pollImportProgress(null);
