// Types the values into the form that has most of the named fields, and submits it as a person would.
(values) => {
  const roots = window[Symbol.for("walker")].roots;
  const all = (selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  const names = Object.keys(values);
  // A script's form often has no names, so an id or a type will do.
  const controlsIn = (controls) =>
    names.map((name) =>
      ["name", "id", "type", "autocomplete"]
        .map((attribute) => controls.find((each) => each.getAttribute(attribute) === name))
        .find(Boolean),
    );
  const controls = all("input, select, textarea");
  const fits = [...new Set(controls.map((each) => each.form))].map((form) => {
    const own = controls.filter((each) => each.form === form);
    const found = controlsIn(own);
    return { form, found, score: 2 * found.filter(Boolean).length + own.some((each) => each.type === "password") };
  });
  const best = fits.reduce((a, b) => (b.score > a.score ? b : a), { score: 1 });
  if (!best.found) return false;

  best.found.forEach((control, index) => {
    if (!control && best.form) {
      control = best.form.appendChild(Object.assign(document.createElement("input"), { type: "hidden", name: names[index] }));
    }
    if (!control) return;
    if (control.type === "checkbox" || control.type === "radio") return control.checked || control.click();
    // Frameworks hide the element's own setter, and notice only a value that goes past theirs.
    Object.getOwnPropertyDescriptor(Object.getPrototypeOf(control), "value").set.call(control, values[names[index]]);
    for (const event of ["input", "change"]) control.dispatchEvent(new Event(event, { bubbles: true, composed: true }));
  });

  const last = best.found.findLast(Boolean);
  const asked = best.found.find((each) => each?.type === "password") ?? last;
  window[Symbol.for("walker")].stillAsks = () => asked.checkVisibility();
  // A framework enables its button only once it has seen the values.
  setTimeout(() => {
    const buttons = all("button, input[type=submit], input[type=image], [role=button]");
    const after = buttons.filter((each) => last.compareDocumentPosition(each) & Node.DOCUMENT_POSITION_FOLLOWING);
    const submit = buttons.find((each) => best.form && each.form === best.form && each.type === "submit");
    const button = submit ?? (best.form ? null : after[0]);
    button ? button.click() : best.form?.requestSubmit();
  }, 50);
  return true;
}
