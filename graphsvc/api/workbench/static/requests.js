// Requests to the service. Each resolves to the JSON reply, which has `error` on any failure.

const UNREACHABLE = { error: { message: "The service does not answer. Try again once it is running." } };

export const getTenant = () => document.querySelector("meta[name=tenant]")?.content;

const fetchJson = (path, options) =>
  fetch(`/workbench/${path}`, options)
    .then((response) => response.json())
    .catch(() => UNREACHABLE);

export const fetchStatus = () => fetchJson("session");

// The CSRF token is read first, so that a page stays usable after a new sign-in to the same tenant in another tab.
export async function postRequest(path, body) {
  const status = await fetchStatus();
  if (status.error) return status;
  if (status.tenant !== getTenant()) return { error: { message: `You are now signed in to ${status.tenant}. Reload the page.` } };
  return fetchJson(path, { method: "POST", body, headers: { "X-CSRF-Token": status.csrf } });
}
