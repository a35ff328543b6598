// The case page's plots, and the gate that is being drawn on them. The server does the measuring.

import { action, address, ask, element, gatesOfReview, measure } from "./gates.js";
import { scaleOf, sketchOn } from "./sketch.js";

const byId = (id) => document.getElementById(id);
const explorer = byId("explorer");
const [tubeChoice, withinChoice, xChoice, yChoice] = ["tube", "within", "x", "y"].map((name) => byId(`axis-${name}`));
const nameField = byId("gate-keep").elements.title;
const { mostPolygons, mostVertices } = explorer.dataset;

const UNNAMED = "being drawn"; // A name may tell of the patient, so none goes into an address.
const drafts = new Map(); // By tube, so that a look at another one loses nothing.
const newDraft = () => ({ within: null, polygons: [], earlier: [], name: "", keptAs: null });
let tube = null;
let draft = newDraft();
let view = { x: xChoice.value, y: yChoice.value, within: null };
let lastMeasuring = 0;
let lastOpening = 0;

const isOnView = ({ x, y }) => x === view.x && y === view.y;
const scale = () => scaleOf(tube.axes[view.x], tube.axes[view.y]);
const titleOf = ({ x, y }) => `${y} against ${x}`;
const review = gatesOfReview(edit);
const showCorners = sketchOn(byId("sketch"), mostVertices, (corners) => tube && draw(corners.map(scale().toUnits)));

function gate(name = UNNAMED) {
  const polygons = draft.polygons.filter(({ vertices }) => vertices.length >= 3);
  return polygons.length ? { name, tube_id: tube.id, within: draft.within, polygons } : null;
}

function tell(problem) {
  Object.assign(byId("gate-problem"), { hidden: !problem, textContent: problem });
}

function change(changes) {
  draft.earlier.push({ within: draft.within, polygons: draft.polygons });
  Object.assign(draft, changes);
  show();
}

// A gate is of the cells that were on view when its first polygon was drawn.
function draw(vertices) {
  const position = draft.polygons.findIndex(isOnView);
  const polygon = { x: view.x, y: view.y, vertices };
  const polygons = position < 0 ? [...draft.polygons, polygon] : draft.polygons.with(position, polygon);
  if (vertices.length > mostVertices) return tell(`A polygon can have ${mostVertices} corners.`);
  if (polygons.length > mostPolygons) return tell(`A gate can have ${mostPolygons} polygons.`);
  change({ polygons, within: polygons.length === 1 ? view.within : (draft.within ?? view.within) });
}

function drawLimits(event) {
  event.preventDefault();
  if (!tube) return;
  const ends = [...tube.axes[view.x], ...tube.axes[view.y]];
  const typed = [...event.target.querySelectorAll("input")].map((input) => input.valueAsNumber);
  const [left, right, bottom, top] = typed.map((value, index) => (Number.isNaN(value) ? Number(ends[index].toFixed(3)) : value));
  if (left >= right || bottom >= top) return tell("Each lower limit must be below its upper one, and on the axis.");
  draw([[left, bottom], [right, bottom], [right, top], [left, top]]);
}

function plotAddress({ x, y, within }, outlined) {
  const drawn = gate();
  return address(`tubes/${tube.id}/plot`, { x, y, outlined, ...(within && { within }), ...(drawn && { gate: JSON.stringify(drawn) }) });
}

function showPlots() {
  [tubeChoice.value, withinChoice.value, xChoice.value, yChoice.value] = [tube.name, view.within ?? "", view.x, view.y];
  Object.assign(byId("gate-plot"), { src: plotAddress(view, false), alt: `${titleOf(view)} in tube ${tube.name}` });
  showCorners(draft.polygons.find(isOnView)?.vertices.map(scale().toPixels) ?? []);
  tube.plots.forEach((plot, index) => {
    const button = byId("gallery").children[index];
    button.ariaPressed = isOnView(plot) && plot.within === view.within;
    button.querySelector("img").src = plotAddress(plot, true);
    button.querySelector("span").textContent = plot.within ? `${tube.lineages[plot.within]}${gate() ? " and the gate" : ""}` : "leucocytes";
  });
  const limits = [`${view.x} from`, `${view.x} to`, `${view.y} from`, `${view.y} to`];
  byId("limits").querySelectorAll("label span").forEach((span, index) => (span.textContent = limits[index]));
  for (const part of explorer.querySelectorAll("[data-model-tube]")) {
    part.hidden = part.dataset.modelTube !== tube.name;
    if (!part.hidden) part.querySelector("img").src = address("plot", { tube: tube.name, x: view.x, y: view.y });
  }
}

function polygonRow(polygon) {
  const title = titleOf(polygon);
  const remove = () => change({ polygons: draft.polygons.filter((other) => other !== polygon) });
  const name = element("span", {}, polygon.vertices.length < 3 ? `${title}: unfinished, so not counted` : title);
  const open = () => look({ x: polygon.x, y: polygon.y, within: draft.within });
  return element("li", {}, name, action("Show", title, open), action("Remove", title, remove));
}

// Figures are never left standing beside a gate that they are not of.
async function showMeasurement() {
  const [drawn, turn] = [gate(), ++lastMeasuring];
  explorer.ariaBusy = true;
  const measured = drawn && (await measure(drawn).catch((error) => void (turn === lastMeasuring && tell(error.message))));
  if (turn !== lastMeasuring) return;
  explorer.ariaBusy = false;
  byId("gate-size").textContent = measured?.size ?? "";
  byId("gate-remarks").textContent = measured?.remarks.join(" ") ?? "";
  const tone = (index) => (measured.gate.phenotype[index].intensity === "negative" ? "neutral" : "info");
  const chips = measured?.phenotype.map((text, index) => element("li", { className: `tag ${tone(index)}` }, text));
  byId("gate-phenotype").replaceChildren(...(chips ?? []));
  byId("gate-keep").hidden = !(measured && review);
}

function show() {
  tell("");
  byId("gate-kept").hidden = true;
  byId("gate-result").hidden = byId("gate-clear").disabled = !draft.polygons.length;
  byId("gate-undo").disabled = !draft.earlier.length;
  byId("gate-polygons").replaceChildren(...draft.polygons.map(polygonRow));
  byId("gate-keep").querySelector("button").textContent = draft.keptAs ? "Update in the review" : "Add to the review";
  nameField.value = draft.name;
  showPlots();
  showMeasurement();
}

// Keeps whatever of the wanted view the tube can show.
function look(wanted) {
  const channels = Object.keys(tube.axes);
  const x = [wanted.x, tube.plots[0]?.x, ...channels].find((name) => channels.includes(name));
  const y = [wanted.y, view.x, tube.plots[0]?.y, ...channels].find((name) => channels.includes(name) && name !== x);
  view = { x, y: y ?? x, within: wanted.within in tube.lineages ? wanted.within : null };
  byId("limits").reset();
  showPlots();
}

function galleryButton(plot) {
  const picture = element("img", { className: "plot", width: 328, height: 306, alt: titleOf(plot), loading: "lazy" });
  const onclick = () => {
    look(plot);
    byId("gate-plot").scrollIntoView({ block: "nearest" });
  };
  return element("button", { type: "button", onclick }, picture, element("span"));
}

async function openTube(id, wanted, replacement) {
  const turn = ++lastOpening;
  const opened = await ask(address(`tubes/${id}`)).catch((error) => void tell(error.message));
  if (turn !== lastOpening) return;
  if (!opened) return void (tube && (tubeChoice.value = tube.name));
  tube = opened;
  draft = replacement ?? drafts.get(id) ?? newDraft();
  drafts.set(id, draft);
  for (const choice of [xChoice, yChoice]) choice.replaceChildren(...Object.keys(tube.axes).map((name) => new Option(name, name)));
  withinChoice.replaceChildren(new Option("leucocytes", ""), ...Object.entries(tube.lineages).map(([key, name]) => new Option(name, key)));
  byId("gallery").replaceChildren(...tube.plots.map(galleryButton));
  look(wanted);
  show();
}

function goTo(id, wanted, replacement) {
  explorer.scrollIntoView();
  tubeChoice.focus({ preventScroll: true });
  openTube(id, wanted, replacement);
}

function edit({ name, tube_id, within, polygons }) {
  goTo(tube_id, { ...polygons[0], within }, { ...newDraft(), within, polygons, name, keptAs: name });
}

function keep(event) {
  event.preventDefault();
  const drawn = gate(nameField.value.trim());
  try {
    review.keep(drawn, draft.keptAs);
  } catch (error) {
    nameField.setCustomValidity(error.message);
    nameField.reportValidity();
    return nameField.setCustomValidity("");
  }
  draft.keptAs = drawn.name;
  show();
  byId("gate-kept").hidden = false;
}

// The report runs no script of its own, so its plots are made to lead here from outside.
function linkPlotsOf(frame) {
  for (const plot of frame.contentDocument?.querySelectorAll("svg[data-tube]:not([tabindex])") ?? []) {
    const id = [...tubeChoice.options].find((option) => option.value === plot.dataset.tube)?.dataset.id;
    if (!id) continue;
    Object.assign(plot, { tabIndex: 0, role: "link", ariaLabel: `Draw a gate on ${plot.ariaLabel}` });
    plot.style.cursor = "pointer";
    plot.addEventListener("click", () => goTo(id, { ...plot.dataset }));
    plot.addEventListener("keydown", ({ key }) => key === "Enter" && goTo(id, { ...plot.dataset }));
  }
}

const chosenTube = () => tubeChoice.selectedOptions[0].dataset.id;
byId("axes").addEventListener("change", ({ target }) => {
  const wanted = { x: xChoice.value, y: yChoice.value, within: withinChoice.value };
  if (target === yChoice && wanted.x === wanted.y) wanted.x = view.y;
  if (target === tubeChoice || !tube) openTube(chosenTube(), wanted);
  else look(wanted);
});
byId("limits").addEventListener("submit", drawLimits);
byId("gate-keep").addEventListener("submit", keep);
nameField.addEventListener("input", () => (draft.name = nameField.value));
byId("gate-undo").addEventListener("click", () => {
  Object.assign(draft, draft.earlier.pop());
  if (tube) show();
});
byId("gate-clear").addEventListener("click", () => tube && openTube(tube.id, view, newDraft()));
// A signed revision takes the place of the report while the page is open.
document.addEventListener("load", ({ target }) => target.matches("iframe.report") && linkPlotsOf(target), { capture: true });
document.querySelectorAll("iframe.report").forEach(linkPlotsOf);
for (const part of explorer.querySelectorAll("[data-scripted]")) part.hidden = false;
openTube(chosenTube(), view);
