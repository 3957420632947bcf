// Shows the requested page as soon as this browser has signed in, in any tab.

import { fetchStatus } from "./requests.js";

const POLL_MILLISECONDS = 1500;

async function pollSignIn() {
  if (document.hidden || (await fetchStatus()).error) setTimeout(pollSignIn, POLL_MILLISECONDS);
  else location.reload();
}

pollSignIn();
