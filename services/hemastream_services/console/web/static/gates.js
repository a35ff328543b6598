// Asks the server about gates, and keeps those of the review in its form.

const { base, revision, mostGates } = document.getElementById("explorer").dataset;
const field = document.getElementById("review-gates");
const ANSWER_WITHIN_MS = 60_000;

export const address = (path, query = {}) => `${base}/${path}?${new URLSearchParams({ revision, ...query })}`;
export const element = (tag, properties, ...children) => {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
};
export const action = (text, subject, onclick) =>
  element("button", { type: "button", className: "plain", ariaLabel: `${text} ${subject}`, onclick }, text);

export async function ask(url, options = {}) {
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(ANSWER_WITHIN_MS) }).catch(() => null);
  if (response?.status === 401) throw new Error("Your session has ended. Log in again in a new tab, then go on here.");
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  throw new Error(answer?.detail ?? "The console cannot be reached just now.");
}

export async function measure(gate) {
  // A login in another tab replaces the token with which this page was made.
  const { csrf } = await ask("/api/session");
  const headers = { "content-type": "application/json", "x-csrf-token": csrf };
  return ask(address("gates"), { method: "POST", headers, body: JSON.stringify(gate) });
}

// Null if this page has no review form. `onEdit` gets a gate that the reviewer wants to see again.
export function gatesOfReview(onEdit) {
  if (!field) return null;
  const shown = document.getElementById("review-gates-shown");
  let gates = JSON.parse(field.value);

  function row(gate) {
    const size = element("small", {}, "Measuring…");
    measure(gate).then(
      (measured) => (size.textContent = measured.size),
      (error) => Object.assign(size, { className: "unmeasured", textContent: error.message }),
    );
    const remove = () => set(gates.filter((other) => other !== gate));
    const title = element("span", {}, element("b", {}, gate.name), size);
    return element("li", {}, title, action("Edit", gate.name, () => onEdit(gate)), action("Remove", gate.name, remove));
  }

  function set(changed) {
    gates = changed;
    field.value = JSON.stringify(gates);
    shown.hidden = !gates.length;
    shown.querySelector("ol").replaceChildren(...gates.map(row));
  }

  set(gates);
  return {
    // `replaced` is the name that the gate had when it was opened or last added.
    keep(gate, replaced) {
      const position = gates.findIndex((other) => other.name === replaced);
      const others = gates.filter((other) => other.name !== replaced);
      if (others.some((other) => other.name === gate.name)) throw new Error("The review already has a gate of that name.");
      if (others.length >= mostGates) throw new Error(`A report can hold ${mostGates} gates. Remove one first.`);
      set(position < 0 ? [...gates, gate] : gates.with(position, gate));
    },
  };
}
