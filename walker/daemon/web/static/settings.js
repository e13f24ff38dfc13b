// What can be changed about a crawl: its options, its targets and its webhook.

import { api } from "./api.js";
import { badge, facts, field, fold, form, h, note, redraw, rows, setText, show } from "./dom.js";
import { optionsForm, urlInput, urlsIn, withLabels } from "./options.js";
import { counted, duration, moment, readable } from "./words.js";

const TIMES = ["every", "delay", "max-time", "idle-timeout", "timeout"];
const MOST_EXPLAINED = 10;

export function settings(view) {
  const all = h("div", {});
  const inWords = ([name, value]) => [name, TIMES.includes(name) ? duration(value) : [value].flat().join(", ")];
  view.onCrawl(({ options }) =>
    redraw(all, options, () =>
      fold("options", "Every option in force", () => facts(Object.entries(options).map(inWords))),
    ),
  );
  return [
    editor(view),
    all,
    webhook(view),
    h("h2", {}, "Targets"),
    targets(view),
    h("h2", {}, "Delete"),
    deletion(view),
  ];
}

function editor(view) {
  const [holder, done] = [h("div", {}), h("span", { class: "note", role: "status" })];
  let options;
  const reset = () => show(holder, (options = optionsForm(view.crawl)).element);
  reset();
  return form(
    { input: () => setText(done, "") },
    [holder, h("div", { class: "controls" }, h("button", {}, "Save"), done)],
    async () => {
      const changes = options.read();
      if (!Object.keys(changes).length) return setText(done, "Nothing has been changed.");
      const { state } = await view.send("PATCH", "", { options: changes }).catch(withLabels);
      const hadFocus = holder.contains(document.activeElement);
      reset();
      if (hadFocus) done.previousSibling.focus();
      setText(
        done,
        state === "running"
          ? "Saved. The crawl goes on with these options."
          : "Saved. They apply when the crawl next runs.",
      );
    },
  );
}

export function deliveryOf({ last, unsent }) {
  const what = last?.test ? "test" : "alert";
  return [
    !last
      ? "Nothing has been sent yet."
      : last.error
        ? [badge("failing", "failed"), ` The last ${what} failed on ${moment(last.at)}: ${last.error}.`]
        : [badge("working", "fixed"), ` The last ${what} was delivered on ${moment(last.at)}.`],
    unsent > 0 && ` Still to send: ${counted(unsent, "alert")}.`,
  ];
}

function webhook(view) {
  const result = h("span", { role: "status" });
  const test = form({ class: "controls" }, [h("button", { class: "quiet" }, "Send a test"), result], () =>
    view.send("POST", "/notify"),
  );
  const element = h("div", {}, h("h2", {}, "Webhook"), test);
  view.onCrawl(({ webhook }) => {
    element.hidden = !webhook;
    if (webhook) redraw(result, webhook, deliveryOf);
  });
  return element;
}

// What became of each new target is asked of the crawl file, since a limit or robots.txt may keep it from being fetched.
function targets(view) {
  const [known, box] = [h("div", {}), urlInput()];
  let asked = [];
  const explain = get =>
    Promise.all(asked.slice(0, MOST_EXPLAINED).map(url => get("/why", { url }).catch(error => unknown(url, error))));
  const outcomes = view.report(explain, answers => [
    rows(answers, answer => [view.link(answer.url), ": ", outcomeOf(answer, view.crawl)], "plain"),
    asked.length > answers.length && note(`And ${counted(asked.length - answers.length, "other")}.`),
  ]);
  outcomes.element.role = "status";
  view.onCrawl(({ urls }) =>
    redraw(known, urls, () =>
      fold("targets", urls.length < 100 ? counted(urls.length, "target") : "The first 100 targets", () =>
        rows(urls, url => view.link(url, readable(url)), "plain"),
      ),
    ),
  );
  const adding = form(
    {},
    h("div", { class: "ask" }, field("URLs to add", box), h("button", { class: "quiet" }, "Add targets")),
    async () => {
      asked = (await view.send("POST", "/targets", { urls: urlsIn(box.value) })).targets;
      box.value = "";
      await outcomes.reload();
    },
  );
  return [known, adding, outcomes.element];
}

function unknown(url, error) {
  if (error.status !== 409) throw error;
  return { url, state: "unknown" };
}

function outcomeOf({ state, path }, crawl) {
  if (state === "crawled" || state === "failed") return readable(`fetched (${path.at(-1).outcome})`);
  if (crawl.state === "running") return "waiting for its turn";
  if (crawl.state !== "finished") return `not fetched until the crawl is resumed, since it is ${crawl.state}`;
  return crawl.ending === "exhausted"
    ? `not fetched (${path?.at(-1).outcome})`
    : "not fetched, since the crawl is at its limit";
}

function deletion({ id }) {
  return form(
    { class: "controls" },
    [h("button", { class: "quiet danger" }, "Delete"), note("Its pages, findings and history go too.")],
    async () => {
      if (!confirm(`Delete ${id} and all that it found?`)) return;
      await api(`/crawls/${id}`, { method: "DELETE" });
      location.hash = "#/";
    },
  );
}
