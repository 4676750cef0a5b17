// Keeps the page current. Only parts that changed are replaced, so what is being typed stays.
const lastServed = new Map([...document.querySelectorAll("[data-live]")].map((e) => [e.id, e.innerHTML]));

function replace(part, fresh) {
  const within = (root, selector) => [...root.querySelectorAll(selector)];
  const focused = part.contains(document.activeElement) && document.activeElement.id;
  for (const details of within(part, "details[id]")) {
    const twin = fresh.ownerDocument.getElementById(details.id);
    if (twin) twin.open = details.open;
  }
  const typed = within(part, "textarea[id], input[id]").map((e) => [e.id, e.value]);
  const scrolled = within(part, ".scroll").map((e) => [e.scrollLeft, e.scrollTop]);
  part.replaceChildren(...fresh.childNodes);
  for (const [id, value] of typed) {
    const field = document.getElementById(id);
    if (field) field.value = value;
  }
  within(part, ".scroll").forEach((e, n) => scrolled[n] && e.scrollTo(...scrolled[n]));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

async function refresh(isForced) {
  const main = document.querySelector("main");
  const reply = await fetch(location.href, { headers: { "x-realm-version": isForced ? "" : main.dataset.version } });
  if (reply.status === 401) throw new Error("Another server has this port now.");
  if (reply.status !== 200) return;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  main.dataset.version = page.querySelector("main").dataset.version;
  for (const fresh of page.querySelectorAll("[data-live]")) {
    if (lastServed.get(fresh.id) === fresh.innerHTML) continue;
    lastServed.set(fresh.id, fresh.innerHTML);
    replace(document.getElementById(fresh.id), fresh);
  }
}

async function keepCurrent(round = 1) {
  // Time changes a run without a write: a gate expires, or a driver's lease lapses.
  const isForced = round % 10 === 0;
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh(isForced).then(() => true, () => false);
  }
  setTimeout(keepCurrent, 1000, round + 1);
}

function openTarget() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (target instanceof HTMLDetailsElement) target.open = true;
}

addEventListener("hashchange", openTarget);
openTarget();
for (const box of document.querySelectorAll(".scroll")) box.scrollLeft = (box.scrollWidth - box.clientWidth) / 2;
if (lastServed.size) setTimeout(keepCurrent, 300);
