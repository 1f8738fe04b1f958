// Keeps the parts of a page that are marked data-live fresh. Everything else works without this script.
"use strict";

const REFRESH_MS = 2000;
const source = document.body.dataset.source;

// Replacing a part under the analyst's hand would swallow a click or drop a selection.
function isInUse(part) {
  const selection = getSelection();
  return part.matches(":active") || (!selection.isCollapsed && selection.containsNode(part, true));
}

async function refresh() {
  // Not a relative URL: fetch refuses one when the page was opened with a name and password in its address.
  const response = await fetch(location.origin + source, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const replacement = fresh.getElementById(part.id);
    if (replacement && !replacement.isEqualNode(part) && !isInUse(part)) part.replaceWith(replacement);
  }
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, REFRESH_MS);
}

if (source) setTimeout(keepFresh, REFRESH_MS);
