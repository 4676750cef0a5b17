// Keeps the page current. It tells the server what it has, and changes only what differs.
const main = document.querySelector("main");
const all = (selector, root = main) => [...root.querySelectorAll(selector)];
const parsed = async (reply) => new DOMParser().parseFromString(await reply.text(), "text/html");
const target = () => new URLSearchParams(`to=${location.hash.slice(1)}`).get("to");
const GATE_ID_LENGTH = 36;
const LOST = {
  0: "This page no longer updates, as realm ui does not answer. If it was stopped, copy what you typed, start it and open its new link.",
  401: "This page no longer updates, as realm ui was restarted. Open its new link in this tab.",
  404: "This run was purged. What you see is no longer on record.",
};

function updateAttributes(old, fresh) {
  if (fresh.hasAttribute("data-opens") && !old.hasAttribute("data-opens")) old.open = true;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "hidden" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
}

// For each fresh element the old one that it stands for: the same part or id, its like, or its kind.
function twinsOf(old, fresh, parts) {
  const twins = new Map();
  const free = new Set(old.children);
  const first = (test) => [...free].find(test);
  for (const find of [
    (it) => parts.get(it.dataset.same) ?? (it.id && first((other) => other.id === it.id)),
    (it) => first((other) => other.isEqualNode(it)),
    (it) => !it.id && first((other) => !other.id && other.tagName === it.tagName),
  ]) {
    for (const it of fresh.children) {
      const twin = twins.has(it) ? null : find(it);
      if (twin) twins.set(it, twin);
      free.delete(twin);
    }
  }
  free.forEach((it) => it.remove());
  return twins;
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// No element that stays is moved, so it keeps its scrolling, selection, focus and caret.
function update(old, fresh, parts) {
  updateAttributes(old, fresh);
  if (old.matches("textarea, select, .said")) return;
  const twins = twinsOf(old, fresh, parts);
  let at = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const twin = twins.get(node);
    while (twin && at instanceof Text) at = removed(at);
    if (node instanceof Text && at instanceof Text) {
      if (at.data !== node.data) at.data = node.data;
      at = at.nextSibling;
    } else if (twin && twin === at) at = at.nextSibling;
    else old.insertBefore(twin ?? node, at);
    if (twin && !node.dataset.same) update(twin, node, parts);
  }
  while (at) at = removed(at);
}

let pointer = null;
let lastOpened = null;

// The elements that the reader may be looking at, the likeliest first, each with its place.
function placesRead() {
  const at = (x, y) => document.elementsFromPoint(x, y).filter((it) => !it.matches("section, .columns"));
  const lines = scrollY ? [0.5, 0.4, 0.6, 0.25, 0.75] : [];
  const likely = [
    document.activeElement.closest("textarea, input"),
    getSelection().isCollapsed ? null : getSelection().anchorNode.parentElement,
    ...(pointer ? at(pointer.clientX, pointer.clientY) : []),
    lastOpened,
    ...lines.flatMap((share) => at(innerWidth * 0.6, innerHeight * share)),
  ];
  return likely
    .filter((it) => it && it !== main && main.contains(it))
    .map((it) => [it, it.getBoundingClientRect().top])
    .filter(([, top]) => top >= 0 && top < innerHeight);
}

function keepPlace(places) {
  const [kept, top] = places.find(([it]) => it.getClientRects().length) ?? [];
  const wanted = kept ? scrollY + kept.getBoundingClientRect().top - top : scrollY;
  // A page that is too short could not be scrolled that far.
  document.body.style.minHeight = wanted > 0 ? `${wanted + innerHeight}px` : "";
  scrollTo(scrollX, wanted);
}

let isLost = false;

async function fetchChanges(isUrgent) {
  const parts = new Map(isLost ? [] : all("[data-part]").map((it) => [it.dataset.part, it]));
  const body = new URLSearchParams([
    ["version", isUrgent || isLost ? "" : main.dataset.version],
    ["to", target()],
    ...[...parts.keys()].map((digest) => ["part", digest]),
    ...all("details[open], details:has(> [data-loaded])").map((it) => ["open", it.id]),
    ...all(".gate").map((it) => ["gate", it.id.slice("gate-".length)]),
    ...Object.keys(sessionStorage).map((id) => ["gate", id.slice(-GATE_ID_LENGTH)]),
  ]);
  const address = `/changes${location.pathname}${location.search}`;
  const reply = await fetch(address, { method: "POST", body }).catch(() => ({ status: 0 }));
  if (reply.status === 200) {
    const fresh = (await parsed(reply)).querySelector("main");
    const places = placesRead();
    const tops = all(".choices").map((it) => [it, it.getBoundingClientRect().top]);
    update(main, fresh, parts);
    for (const mark of all("[data-same]")) mark.replaceWith(parts.get(mark.dataset.same));
    restoreTyping();
    keepPlace(places);
    // A click that was meant for what stood there must not hit buttons that have just moved.
    for (const [it, top] of tops) {
      if (Math.abs(it.getBoundingClientRect().top - top) < 4) continue;
      it.animate({ pointerEvents: ["none", "none"], opacity: [0.2, 1] }, 1200);
    }
  }
  const notice = document.getElementById("offline");
  isLost = !reply.ok;
  notice.hidden = !isLost;
  if (!isLost) return;
  notice.textContent = LOST[reply.status] ?? `This page does not update. ${await refusalIn(reply)}`;
  for (const button of all("button")) button.disabled = true;
}

let latest = Promise.resolve();
const refresh = (isUrgent) => (latest = latest.catch(() => {}).then(() => fetchChanges(isUrgent)));

async function keepCurrent() {
  const began = performance.now();
  if (!document.hidden) await refresh(false).catch(() => {});
  // A large run takes the server a while, and it has other work too.
  setTimeout(keepCurrent, Math.max(1000, 3 * (performance.now() - began)));
}

async function refusalIn(reply) {
  return (await parsed(reply)).getElementById("refusal")?.textContent ?? LOST[reply.status];
}

// Sent from here, so that a refusal costs nothing that was typed into any form.
async function send(event) {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.isBeingSent) return;
  form.isBeingSent = true;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const reply = await fetch(form.action, { method: "POST", body, redirect: "manual" }).catch(() => null);
  const isTaken = reply?.type === "opaqueredirect";
  const unheard = "No reply came, so your answer may or may not be recorded.";
  form.querySelector(".said").textContent = isTaken ? "" : reply ? await refusalIn(reply) : unheard;
  if (isTaken) all("textarea, select", form).forEach((it) => sessionStorage.removeItem(it.id));
  await refresh(true).finally(() => (form.isBeingSent = false));
  form.hidden = isTaken;
}

// The tab keeps what is typed, through a reload too. A field's id ends in that of its gate.
const keyOf = (field) => (field.name === "by" ? "by" : field.id);

function keepTyping({ target: field }) {
  if (!field.closest(".gate")) return;
  if (field.value) sessionStorage.setItem(keyOf(field), field.value);
  else sessionStorage.removeItem(keyOf(field));
  restoreTyping();
}

function restoreTyping() {
  for (const field of all(".gate form:not([hidden]) :is(textarea, select, [name=by])")) {
    const kept = sessionStorage.getItem(keyOf(field)) ?? "";
    if (field.value !== kept) field.value = kept;
  }
}

async function goToTarget() {
  if (!target()) return;
  if ("live" in main.dataset) await refresh(true);
  const wanted = document.getElementById(target());
  for (let it = wanted; it; it = it.parentElement.closest("details")) it.open = true;
  wanted?.scrollIntoView();
}

main.addEventListener("input", keepTyping);
main.addEventListener("submit", send);
main.addEventListener("keydown", (event) => {
  const isBreak = event.key === "Enter" && !event.shiftKey && !event.isComposing;
  if (isBreak && event.target.matches("textarea.line")) event.preventDefault();
});
main.addEventListener("pointermove", (event) => (pointer = event.pointerType === "mouse" ? event : null));
main.addEventListener("pointerleave", () => (pointer = null));
main.addEventListener("click", ({ target: it }) => (lastOpened = it.closest("summary")));
main.addEventListener("toggle", ({ target: it }) => {
  if (it.open && "live" in main.dataset && !it.querySelector(":scope > [data-loaded]")) refresh(true);
}, true);
addEventListener("hashchange", goToTarget);
restoreTyping();
goToTarget();
if (sessionStorage.length) main.dataset.version = "";
if ("live" in main.dataset) setTimeout(keepCurrent, 300);
