// Runs in each frame before the page's own scripts, and notes what shows that the page is still at work.
(() => {
  const KEY = Symbol.for("walker");
  const LONGEST_TIMER = 3000;
  const GLANCE = 40;
  const { setTimeout, requestIdleCallback, Promise, MutationObserver } = window;

  // A frame of the same origin reports to the page.
  let shared;
  try {
    shared = top[KEY];
  } catch {}
  const work = shared ?? { hasChanged: true, timers: new Set(), roots: [] };
  Object.defineProperty(window, KEY, { value: work });

  // An animation changes styles for ever, so only the attributes that a crawl reads count.
  const observer = new MutationObserver(() => (work.hasChanged = true));
  function observe(root) {
    observer.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["href", "src", "id"] });
    work.roots.push(root);
    return root;
  }
  observe(document);
  Element.prototype.attachShadow = new Proxy(Element.prototype.attachShadow, {
    apply: (attach, host, options) => observe(attach.apply(host, options)),
  });

  // A short timer is work until it first rings.
  const mine = new Map();
  function forget(id) {
    if (work.timers.delete(mine.get(id))) work.hasChanged = true;
    mine.delete(id);
  }
  for (const kind of ["Timeout", "Interval"]) {
    window["set" + kind] = new Proxy(window["set" + kind], {
      apply(set, _, parameters) {
        const id = set(...parameters);
        if (!(parameters[1] > LONGEST_TIMER)) {
          mine.set(id, Symbol());
          work.timers.add(mine.get(id));
          setTimeout(forget, parameters[1], id);
        }
        return id;
      },
    });
    window["clear" + kind] = new Proxy(window["clear" + kind], { apply: (clear, _, [id]) => (forget(id), clear(id)) });
  }
  addEventListener("pagehide", () => mine.forEach((_, id) => forget(id)));

  // Waits a moment, and says what has happened since the last glance.
  let mostLinks = 0;
  work.glance ??= async (selector) => {
    await new Promise((resolve) => setTimeout(resolve, GLANCE));
    const idle = await new Promise((resolve) => requestIdleCallback(resolve, { timeout: 5 * GLANCE }));
    const isQuiet = !work.hasChanged && !work.timers.size && !idle.didTimeout;
    work.hasChanged = false;
    const isParsed = document.readyState !== "loading";
    const matches = selector && isParsed && work.roots.some((root) => root.querySelector(selector));
    const isGrowing = document.links.length > mostLinks;
    mostLinks = Math.max(mostLinks, document.links.length);
    return { isQuiet, isGrowing, matches, isParsed, isLoaded: document.readyState === "complete" };
  };
})();
