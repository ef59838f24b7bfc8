const byId = (id) => document.getElementById(id);

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(30000) });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  document.title = fresh.title;
  // Replacing the rows would take a selection away from someone who is copying it.
  if (byId("live").contains(getSelection().anchorNode) && !getSelection().isCollapsed) return;
  for (const id of ["verdict", "live"]) byId(id).replaceWith(fresh.getElementById(id));
}

async function keepFresh() {
  const began = performance.now();
  if (!document.hidden) byId("stale").hidden = await refresh().then(() => true, () => false);
  // A process that is slow to answer is asked less often.
  setTimeout(keepFresh, Math.min(30000, Math.max(2000, 10 * (performance.now() - began))));
}

setTimeout(keepFresh, 2000);
