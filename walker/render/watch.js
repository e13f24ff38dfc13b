// Runs in each frame before the page's own scripts, and notes what shows that the page is still at work.
(() => {
  const KEY = Symbol.for("walker");
  const LONGEST_TIMER = 3000;
  const GLANCE = 40;
  const MICROTASKS = 20;
  const MOST_REQUESTS_KEPT = 200;
  const { setTimeout, requestIdleCallback, Promise, MutationObserver } = window;
  const now = performance.now.bind(performance);

  // A frame of the same origin reports to the page.
  let shared;
  try {
    shared = top[KEY];
  } catch {}
  const work = shared ?? {
    hasChanged: true,
    changes: 0,
    roots: [],
    // Short timers that have not rung, each with the time at which its chain of timers began.
    timers: new Map(),
    lastLongTimer: -1,
    // The first requests for data, and when each one that is open began. That is never, if it is a repeat.
    requests: [],
    open: new Map(),
    // Whether scrolling could make a script do anything, and the elements that scripts wait to see.
    watchesScrolling: false,
    awaited: new Set(),
    pause: (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds)),
  };
  Object.defineProperty(window, KEY, { value: work });

  function wrap(owner, name, wrapper) {
    owner[name] = new Proxy(owner[name], {
      apply: (original, self, parameters) => wrapper(() => original.apply(self, parameters), parameters, self),
    });
  }

  // An animation changes styles for ever, so only the attributes that a crawl reads count.
  const observer = new MutationObserver(() => ((work.hasChanged = true), work.changes++));
  function observe(root) {
    observer.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["href", "src", "id"] });
    work.roots.push(root);
    return root;
  }
  observe(document);
  wrap(Element.prototype, "attachShadow", (attach) => observe(attach()));

  // What a timer or a response sets off is on the same chain as itself. A clock or a poll is one endless chain.
  let chain = null;
  async function enter(began) {
    chain = began;
    for (let turn = 0; turn < MICROTASKS; turn++) await null;
    chain = null;
  }

  // A short timer is work until it first rings.
  const mine = new Map();
  function forget(id) {
    if (work.timers.delete(mine.get(id))) work.hasChanged = true;
    mine.delete(id);
  }
  for (const kind of ["Timeout", "Interval"]) {
    wrap(window, "set" + kind, (set, parameters) => {
      const [callback, delay] = parameters;
      const began = chain ?? now();
      if (typeof callback === "function") {
        parameters[0] = function (...values) {
          enter(began);
          return callback.apply(this, values);
        };
      }
      const id = set();
      if (delay > LONGEST_TIMER) {
        work.lastLongTimer = Math.max(work.lastLongTimer, began);
      } else {
        mine.set(id, Symbol());
        work.timers.set(mine.get(id), began);
        setTimeout(forget, delay, id);
      }
      return id;
    });
    wrap(window, "clear" + kind, (clear, [id]) => (forget(id), clear()));
  }
  addEventListener("pagehide", () => mine.forEach((_, id) => forget(id)));

  const chains = new Map();
  function track(answer, request) {
    const [id, began] = [Symbol(), chain ?? now()];
    // A poll may have the time in its URL.
    const key = request?.join(" ").replace(/\d{10,}/g, "");
    work.open.set(id, key && chains.get(key) === began ? -1 : now());
    chains.set(key, began);
    const end = () => void (work.open.delete(id), enter(began));
    // A new promise, so that the page still hears of a failure that it does not handle.
    return answer.finally(end);
  }
  function noted(method, url, body) {
    const text = typeof body === "string" || body instanceof URLSearchParams ? `${body}` : "";
    const request = [`${method}`.toUpperCase(), URL.parse(url, document.baseURI)?.href ?? "", text];
    if (work.requests.length < MOST_REQUESTS_KEPT) work.requests.push(request);
    return request;
  }
  wrap(window, "fetch", (send, [what, how]) => track(send(), noted(how?.method ?? what?.method ?? "GET", what?.url ?? what, how?.body)));
  for (const name of ["json", "text", "blob", "arrayBuffer"]) wrap(Response.prototype, name, (read) => track(read()));
  const opened = new WeakMap();
  wrap(XMLHttpRequest.prototype, "open", (open, [method, url], request) => (opened.set(request, [method, url]), open()));
  wrap(XMLHttpRequest.prototype, "send", (send, [body], request) => {
    const ended = new Promise((resolve) => request.addEventListener("loadend", resolve));
    send();
    track(request.readyState === request.DONE ? Promise.resolve() : ended, noted(...(opened.get(request) ?? []), body));
  });

  wrap(EventTarget.prototype, "addEventListener", (add, [type]) => {
    work.watchesScrolling ||= type === "scroll" || type === "scrollend";
    return add();
  });
  wrap(IntersectionObserver.prototype, "observe", (start, [target]) => (start(), work.awaited.add(target), undefined));
  wrap(IntersectionObserver.prototype, "unobserve", (stop, [target]) => (work.awaited.delete(target), stop()));

  // Waits a moment, and says what has happened since the last glance.
  let mostLinks = 0;
  work.glance ??= async (selector) => {
    await work.pause(GLANCE);
    const idle = await new Promise((resolve) => requestIdleCallback(resolve, { timeout: 5 * GLANCE }));
    const isQuiet = work.isQuiet() && !idle.didTimeout;
    work.hasChanged = false;
    const isParsed = document.readyState !== "loading";
    const matches = selector && isParsed && work.roots.some((root) => root.querySelector(selector));
    const isGrowing = document.links.length > mostLinks;
    mostLinks = Math.max(mostLinks, document.links.length);
    return { isQuiet, isGrowing, matches, isParsed, isLoaded: document.readyState === "complete" };
  };
  work.settled ??= async () => {
    const began = now();
    for (let quiet = 0; quiet < 2 && (work.open.size || now() - began < LONGEST_TIMER); ) {
      quiet = (await work.glance()).isQuiet && !work.open.size ? quiet + 1 : 0;
    }
  };
  work.isQuiet ??= () => !work.hasChanged && !work.timers.size;
  work.all ??= (selector) => work.roots.flatMap((root) => [...root.querySelectorAll(selector)]);
  work.parentOf ??= (element) => element.assignedSlot ?? element.parentElement ?? element.parentNode?.host;
})();
