// Keeps the page current, and says so when it cannot. Forms and links work without it.

const REFRESH_EVERY_MS = 15_000;
const BETWEEN_REFRESHES_MS = 250;
const SILENT_AFTER_MS = 10_000; // The server pings every four seconds.
const GRACE_MS = 2_500; // Long enough for one reconnection.

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const state = {
  title: document.title,
  stream: null,
  connectedAt: 0,
  heardAt: Date.now(),
  busy: false,
  again: false,
  failed: false,
  loggedOut: false,
};

function showLocalTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.title = time.textContent;
    time.textContent = moment.toLocaleString("en-GB", { day: "numeric", month: "short", year, hour: "2-digit", minute: "2-digit" });
  }
}

async function fetchPage(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(SILENT_AFTER_MS) });
  state.loggedOut = new URL(response.url).pathname === "/login";
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A page that refuses its form still has the banners. The login, errors and a proxy's pages do not.
  if (!page.getElementById("banners")) throw new Error("The page could not be fetched.");
  return page;
}

// Whoever is reading keeps their place: the focus stays, and so does anything they unfolded.
function replaceContent(part, fresh) {
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const unfolded = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  const height = part.querySelector("iframe.report")?.style.height;
  part.replaceChildren(...fresh.childNodes);
  showLocalTimes(part);
  part.querySelectorAll("iframe.report").forEach((frame) => fitReport(frame, height));
  for (const id of unfolded) byId(id)?.setAttribute("open", "");
  const isSame = (other) => (focused.id ? other.id === focused.id : other.href === focused.href);
  if (focused) [...part.querySelectorAll(focused.tagName)].find(isSame)?.focus({ preventScroll: true });
}

// The longest wait comes first, so a new alert may land off the screen. A button leads to it.
const announced = () => [...document.querySelectorAll("[data-announce]")];
const seen = new Set(announced().map((entry) => entry.id));
const unseen = () => announced().filter((entry) => !seen.has(entry.id));

function showArrivals() {
  const button = byId("arrivals");
  if (!button) return;
  for (const entry of document.hidden ? [] : unseen()) {
    const { top, bottom } = entry.querySelector("h2").getBoundingClientRect();
    if (top >= 0 && bottom <= innerHeight) seen.add(entry.id);
  }
  const [first, ...others] = unseen();
  button.hidden = !first;
  if (first) button.textContent = `New: ${first.dataset.announce}${others.length ? `, and ${others.length} more` : ""}. Show`;
}

async function refresh() {
  state.again = true;
  if (state.busy) return;
  state.busy = true;
  while (state.again) {
    state.again = false;
    try {
      const page = await fetchPage(location.href);
      state.title = page.title;
      for (const [id, before] of served) {
        const fresh = page.getElementById(id);
        if (!fresh || fresh.innerHTML === before) continue;
        served.set(id, fresh.innerHTML);
        replaceContent(byId(id), fresh);
      }
      showArrivals();
      state.failed = false;
    } catch {
      state.failed = true;
    }
    showConnection();
    await pause(BETWEEN_REFRESHES_MS);
  }
  state.busy = false;
}

// A browser allows six connections to a host, so a hidden tab gives up its stream and only polls.
function connect() {
  state.stream?.close();
  state.connectedAt = Date.now();
  state.stream = document.hidden ? null : new EventSource("/api/events");
  if (!state.stream) return;
  state.stream.addEventListener("error", () => {
    state.heardAt = Math.min(state.heardAt, Date.now() - SILENT_AFTER_MS + GRACE_MS);
  });
  // The first ping fixes the stream's position, and the refresh covers all that came before.
  let first = true;
  state.stream.addEventListener("ping", () => {
    state.heardAt = Date.now();
    if (first || state.failed) refresh();
    first = false;
  });
  for (const kind of ["alert", "report", "dead_letter"]) state.stream.addEventListener(kind, refresh);
}

const isSilent = () => state.stream !== null && Date.now() - state.heardAt > SILENT_AFTER_MS;

function showConnection() {
  const lost = state.failed || isSilent();
  byId("logged-out").hidden = !state.loggedOut;
  byId("offline").hidden = !lost || state.loggedOut;
  byId("connection").hidden = lost;
  document.title = lost ? `DISCONNECTED · ${state.title}` : state.title;
}

function watchConnection() {
  showConnection();
  if (isSilent() && !state.loggedOut && Date.now() - state.connectedAt > 2 * GRACE_MS) {
    connect();
    refresh();
  }
}

// On a phone the form lies below the report, which must not push a refusal or a typist off the screen.
function fitReport(frame, heightMeanwhile = "") {
  const fit = () => {
    const page = frame.contentDocument;
    if (!page?.documentElement || page.URL === "about:blank") return;
    const focusedAt = () => document.activeElement.getBoundingClientRect().top;
    const before = focusedAt();
    frame.style.height = `${page.documentElement.offsetHeight + 2}px`;
    if (before >= 0 && before < innerHeight) scrollBy(0, focusedAt() - before);
  };
  frame.style.height = heightMeanwhile;
  frame.addEventListener("load", fit);
  addEventListener("resize", fit);
  fit();
}

// A refused form is shown at the address that it was sent to, which cannot be fetched again.
const ownAddress = document.querySelector("link[rel=canonical]");
if (ownAddress) history.replaceState(null, "", ownAddress.href);
showLocalTimes(document);
document.querySelectorAll("iframe.report").forEach((frame) => fitReport(frame));
document.addEventListener("scroll", showArrivals);
byId("arrivals")?.addEventListener("click", () => unseen()[0]?.scrollIntoView({ block: "center" }));
document.addEventListener("visibilitychange", () => {
  state.heardAt = Date.now();
  connect();
});
setInterval(refresh, REFRESH_EVERY_MS);
setInterval(watchConnection, GRACE_MS);
connect();
