// A verdict shows only beside the values that it was calculated from.

const form = document.getElementById("calculator");

function isEdited(control) {
  if (control.options) return !control.selectedOptions[0].defaultSelected;
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

function hideOutdatedVerdict() {
  const edited = [...form.querySelectorAll("input, select")].some(isEdited);
  for (const part of document.querySelectorAll("[data-calculated]")) part.hidden = edited;
  document.getElementById("edited").hidden = !edited;
}

if (document.getElementById("edited")) {
  form.addEventListener("input", hideOutdatedVerdict);
  addEventListener("pageshow", hideOutdatedVerdict); // The Back button may restore edited values.
  hideOutdatedVerdict();
}
