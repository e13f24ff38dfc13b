// The form for a crawl's options. Each control has an `element`, and a `read` that gives its options by name.

import { field, h, input, note, select } from "./dom.js";
import { UNITS, inUnits } from "./words.js";

const SCOPES = {
  "": "The same host",
  prefix: "Only under the URL's folder",
  domain: "The domain and its subdomains",
  any: "Any site",
};
const SIGN_INS = { "": "None", basic: "HTTP Basic", form: "A form on the site" };
const KEPT = "unchanged";
// The label of each option that the form has drawn.
const labels = new Map([
  ["notify", "Webhook URL"],
  ["login", "Sign-in page"],
  ["login-field", "Other fields"],
]);

// The server names an option as the API does. This throws its error again with the form's own label.
export function withLabels(error) {
  error.message = error.message.replace(/^(?:--)?([a-z-]+):?/, (found, name) => labels.get(name) ?? found);
  throw error;
}

export const urlInput = () => input({ required: true, inputmode: "url", autocomplete: "off" });

// A space may be part of a password, so beside an @ only a scheme starts the next URL.
export const urlsIn = text => text.trim().split(text.includes("@") ? /\s+(?=https?:\/\/)/i : /\s+/);

// Without `crawl`, it is for a new one. With it, `read` gives only what has been changed, and null to unset.
export function optionsForm(crawl) {
  const current = crawl?.options;
  const given = current ?? { check: true };
  const groups = {
    "What to crawl": [
      !current && text(given, "name", "Name"),
      choice(given, "scope", "Scope", SCOPES),
      text(given, "max-pages", "Page limit", { inputmode: "numeric" }),
      text(given, "max-depth", "Depth limit", { inputmode: "numeric" }),
      time(given, "max-time", "Time limit", "minutes"),
      time(given, "delay", "Delay per host", "seconds"),
      patterns(given, "exclude", "Exclude"),
      current && patterns(given, "allow-loop", "Allowed suspect URLs"),
      current && patterns(given, "allow-action", "Allowed actions"),
      flag("sitemaps", "Read sitemaps", given.sitemaps),
      flag("ignore-robots", "Ignore robots.txt", given["ignore-robots"]),
      flag("assets", "Download images and other files", given.assets),
    ],
    "What to check": [
      patterns(given, "ignore", "Ignore"),
      flag("check", "Check images and other links", given.check ?? "every" in given),
      flag("no-external", "Request nothing on other sites", given["no-external"]),
    ],
    "Schedule and alerts": [
      time(given, "every", "Repeat every", "hours"),
      text(given, "keep-runs", "Runs to keep", { inputmode: "numeric", placeholder: "all" }),
      webhook(given),
      patterns(given, "alert-include", "Alert only on these URLs"),
      text(given, "alert-select", "Alert only on this CSS selector"),
    ],
    "Sign-in": [signIn(given, crawl?.credential_origins)],
  };
  const controls = Object.values(groups).flat().filter(Boolean);
  const values = () => Object.assign({}, ...controls.map(each => each.read()));
  const first = current ? values() : {};
  const group = ([legend, some]) =>
    h(
      "fieldset",
      {},
      h("legend", {}, legend),
      h(
        "div",
        { class: "grid" },
        some.map(each => each?.element),
      ),
    );
  return {
    element: Object.entries(groups).map(group),
    read() {
      const now = values();
      const isChanged = ([name, value]) => (current ? JSON.stringify(value) !== JSON.stringify(first[name]) : value);
      const changes = Object.fromEntries(Object.entries(now).filter(isChanged));
      // A schedule turns the check on, unless the check is named.
      return !current || "every" in changes ? { ...changes, check: now.check } : changes;
    },
  };
}

function text(given, name, label, attributes) {
  labels.set(name, label);
  const box = input({ value: given[name], ...attributes });
  const typed = () => (attributes?.inputmode ? box.value.replace(/(?<=\d)[, ](?=\d{3}\b)/g, "") : box.value).trim();
  return { element: field(label, box), read: () => ({ [name]: typed() || null }) };
}

function choice(given, name, label, choices) {
  labels.set(name, label);
  const menu = select({}, choices, given[name]);
  return { element: field(label, menu), read: () => ({ [name]: menu.value || null }) };
}

function flag(name, label, checked) {
  const box = h("input", { type: "checkbox", checked: Boolean(checked) });
  return { element: h("label", { class: "flag" }, box, label), read: () => ({ [name]: box.checked }) };
}

function patterns(given, name, label) {
  labels.set(name, label);
  const box = h("textarea", { rows: 2, spellcheck: "false", autocapitalize: "off" }, given[name]?.join("\n"));
  const lines = () =>
    box.value
      .split("\n")
      .map(line => line.trim())
      .filter(Boolean);
  return {
    element: field(label, box, "(a regular expression a line)"),
    read: () => ({ [name]: lines().length ? lines() : null }),
  };
}

// A number and a unit. One that is typed after the number, as in "1 day" or "24h", wins over the menu.
function time(given, name, label, usualUnit) {
  labels.set(name, label);
  const [count, unit] = given[name] ? inUnits(given[name]) : ["", usualUnit];
  const box = input({ value: count, inputmode: "decimal" });
  const menu = select(
    { "aria-label": `Unit of ${label.toLowerCase()}` },
    Object.keys(UNITS).map(each => [each, each]),
    unit,
  );
  function read() {
    if (!box.value.trim()) return { [name]: null };
    const [, amount, typed] =
      box.value
        .trim()
        .toLowerCase()
        .match(/^(\d*\.?\d+|\d+,\d\d?)\s*([a-z]*)$/) ?? [];
    const stem = typed?.replace(/(?<=..)s$/, "").replace("hr", "h");
    const named = Object.entries({ ...UNITS, ms: 0.001, weeks: 7 * UNITS.days }).find(([each]) =>
      each.startsWith(stem),
    );
    if (!named) throw new Error(`${label} expects a number, such as 24, with its unit beside it.`);
    return { [name]: amount.replace(",", ".") * (typed ? named[1] : UNITS[menu.value]) };
  }
  return { element: h("div", { class: "pair" }, field(label, box), menu), read };
}

// The server never gives a secret back, so an empty box leaves one as it is.
function webhook({ notify }) {
  const box = input({ inputmode: "url", autocomplete: "off", placeholder: notify && KEPT });
  const removal = notify && flag("remove", "Remove the webhook");
  const read = () => (removal?.read().remove ? { notify: null } : box.value.trim() ? { notify: box.value.trim() } : {});
  return { element: [field("Webhook URL", box), removal?.element], read };
}

function signIn(given, origins) {
  const kept = given.login ? "form" : given.auth ? "basic" : "";
  const menu = select({ change: arrange }, SIGN_INS, kept);
  const [address, user] = [input({ inputmode: "url" }), input({ autocomplete: "off" })];
  const password = input({ type: "password", autocomplete: "new-password" });
  const others = h("textarea", { rows: 2, spellcheck: "false" });
  const ofAForm = [field("Sign-in page", address, "(URL)"), field("Other fields", others, "(name=value, one a line)")];
  const ofBoth = [field("User name", user), field("Password", password)];
  const reach = note(`It is sent only to ${origins?.join(", ") ?? "the sites of the URLs above"}.`);

  function arrange() {
    reach.hidden = menu.value !== "basic";
    for (const each of ofAForm) each.hidden = menu.value !== "form";
    for (const each of ofBoth) each.hidden = !menu.value;
    for (const box of [address, user, password]) box.placeholder = menu.value === kept ? KEPT : "";
  }

  function read() {
    if (menu.value === kept && ![address, user, password, others].some(box => box.value && kept)) return {};
    const none =
      kept === menu.value || !kept ? {} : kept === "basic" ? { auth: null } : { login: null, "login-field": null };
    if (!menu.value) return none;
    const isForm = menu.value === "form";
    if (!(user.value || isForm) || !(password.value || (isForm && others.value)) || (isForm && !address.value.trim())) {
      throw new Error(`To set the sign-in, give ${isForm ? "its page, " : ""}the user name and the password.`);
    }
    if (!isForm) return { ...none, auth: `${user.value}:${password.value}` };
    const fields = [
      user.value && `username=${user.value}`,
      password.value && `password=${password.value}`,
      ...others.value.split("\n"),
    ];
    return { ...none, login: address.value.trim(), "login-field": fields.filter(each => each.trim()) };
  }

  arrange();
  return { element: [field("Kind of sign-in", menu), ofAForm[0], ofBoth, ofAForm[1], reach], read };
}
