// @ts-check
// Keeps a page current by fetching it again and changing only what differs, so that focus, scrolling and what has been
// typed all stay. The pages work without it.

const refreshMs = 2000;

/** @param {string} id @returns {HTMLElement} */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Node} node @returns {string} */
const identity = (node) => node.nodeName + (node instanceof Element ? node.id : "");

/** Makes shown like fresh. @param {Node} shown @param {Node} fresh @returns {void} */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh) || shown instanceof HTMLFormElement) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  updateChildren(shown, fresh);
}

/** @param {Element} shown @param {Element} fresh @returns {void} */
function updateChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = Map.groupBy(shown.childNodes, identity);
  const wanted = [...fresh.childNodes].map((child) => {
    const kept = spare.get(identity(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  // An element that is moved loses the focus, so text, which has none, is what moves around the elements.
  let next = shown.firstChild;
  for (const child of wanted) {
    while (child instanceof Element && next && !(next instanceof Element)) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (child === next) next = next.nextSibling;
    else shown.insertBefore(child, next);
  }
}

/** @param {ParentNode} root @returns {void} */
function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  }
}

/** Runs change, and keeps at their ends the logs that were there. @param {() => void} change @returns {void} */
function followingLogs(change) {
  const logs = () => [...document.querySelectorAll(".log")];
  const scrolledBack = new Set(logs().filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight > 4));
  change();
  for (const log of logs()) if (!scrolledBack.has(log)) log.scrollTop = log.scrollHeight;
}

/** @returns {Promise<void>} */
async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(30_000) });
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("main");
    if (!fresh || response.status >= 500) throw new Error(response.statusText);
    localiseTimes(fresh);
    followingLogs(() => update(byId("main"), fresh));
    byId("connection").textContent = "";
  } catch {
    byId("connection").textContent = "No answer from the cluster; trying again";
  }
}

/** @returns {Promise<void>} */
async function stayLive() {
  const pause = byId("pause");
  pause.onclick = () => (pause.ariaPressed = String(pause.ariaPressed !== "true"));
  while (byId("main").hasAttribute("data-live")) {
    pause.hidden = false;
    await new Promise((wake) => setTimeout(wake, refreshMs));
    const selecting = getSelection()?.type === "Range" && !(document.activeElement instanceof HTMLInputElement);
    if (!document.hidden && !selecting && pause.ariaPressed !== "true") await refresh();
  }
  pause.hidden = true;
}

/** @returns {void} */
function offerThemes() {
  const page = document.documentElement.dataset;
  page.theme = localStorage.getItem("theme") ?? "";
  byId("theme").hidden = false;
  byId("theme").onclick = () => {
    const dark = page.theme ? page.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    page.theme = dark ? "light" : "dark";
    localStorage.setItem("theme", page.theme);
  };
}

/** Takes a bookmark or another person's link to this browser's session, whose cookie goes only beneath its prefix. @returns {void} */
function findSession() {
  const [, prefix = "", page = "/"] = location.pathname.match(/^(\/s\/[0-9a-f]{24})?(\/.*)/) ?? [];
  const known = localStorage.getItem("prefix");
  // Applications' own scripts share the storage of their UIs' port.
  if (page.startsWith("/proxy/") || page === "/signin") return;
  if (!byId("sign-in")) {
    if (prefix && document.querySelector("header nav")) localStorage.setItem("prefix", prefix);
  } else if (known === prefix) localStorage.removeItem("prefix");
  else if (known) location.replace(known + page + location.search + location.hash);
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search instanceof HTMLInputElement && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
findSession();
offerThemes();
localiseTimes(document);
for (const log of document.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
void stayLive();
