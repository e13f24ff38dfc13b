// The page's side of expansion: scrolling, pressing and waiting. It is null if the page has nothing to scroll or press.
(makeControls, makeKeeper, named, findsOthers) => {
  const work = window[Symbol.for("walker")];
  const [LONGEST_ANIMATION, LONGEST_TIMERS, OVERLAP, SMALLEST_PANE] = [400, 3000, 0.2, 50];
  const root = document.scrollingElement;
  if (!root || !document.body) return null;
  const controls = makeControls(work, named, findsOthers);

  const heightOf = (pane) => (pane === root ? innerHeight : pane.clientHeight);
  const endOf = (pane) => pane.scrollHeight - heightOf(pane);
  const move = (pane, top) => pane.scrollTo({ top, behavior: "instant" });
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));

  // Those whose scrolling a script could notice. The window comes last, since it moves the others out of view.
  function panes() {
    const isWatched = work.watchesScrolling || work.awaited.size || window.onscroll || document.onscroll;
    const scrolls = (each) => each.clientHeight >= SMALLEST_PANE && endOf(each) > 1 && /auto|scroll/.test(getComputedStyle(each).overflowY);
    const inner = work.all("*").filter((each) => (isWatched || each.onscroll) && each !== root && scrolls(each));
    return findsOthers ? [...inner, ...(isWatched && endOf(root) > 1 ? [root] : [])] : [];
  }

  if (!panes().length && !controls.find().length) return findsOthers && controls.revealPanels(), null;

  // Pressing must leave the crawl's session as it was, and a reload must find the storage as it was.
  const cookie = Object.getOwnPropertyDescriptor(Document.prototype, "cookie");
  Object.defineProperty(document, "cookie", { get: cookie.get, set() {}, configurable: true });
  const stored = [localStorage, sessionStorage].map((storage) => [storage, { ...storage }]);

  const keeper = makeKeeper(work);
  keeper.keep();
  const routeOf = () => (location.pathname + (/^#[/!]/.test(location.hash) ? location.hash.split("?")[0] : "")).replace(/(\/(page|p))?\/?\d*\/?$/, "");
  const route = routeOf();
  // How far down each pane has been read, and how tall it was when it gave no more.
  let [reached, finished] = [new Map(), new Map()];
  let [actedAt, found, pressed, tallest, isOver] = [performance.now(), [], null, 0, false];
  const isRecent = (times) => [...times.values()].some((time) => time >= actedAt);

  // Wait for what the last action has set off, and not for a clock or a long poll that was going before.
  async function settle() {
    for (let quietSince = performance.now(), changes; ; ) {
      changes = work.changes;
      await frame();
      const waited = performance.now() - quietSince;
      if (isRecent(work.open)) quietSince = performance.now();
      else if (!(isRecent(work.timers) && waited < LONGEST_TIMERS) && (changes === work.changes || waited > LONGEST_ANIMATION)) {
        await new Promise((resolve) => requestIdleCallback(resolve, { timeout: LONGEST_ANIMATION }));
        if (!isRecent(work.open) && (changes === work.changes || waited > LONGEST_ANIMATION)) return;
      }
    }
  }

  // How far a pane must move to show the next element that a script waits to see.
  function distanceToAwaited(pane) {
    const bottom = pane === root ? innerHeight : pane.getBoundingClientRect().bottom;
    const below = [...work.awaited].filter((each) => pane.contains(each)).map((each) => each.getBoundingClientRect().top - bottom);
    return below.reduce((least, each) => (each > 0 ? Math.min(least, each + heightOf(pane) / 2) : least), Infinity);
  }

  // The stride doubles while the page does nothing. If it then changes, what was passed over is taken a screen at a time.
  async function scrollToEnd(pane) {
    const screen = heightOf(pane) * (1 - OVERLAP);
    let [stride, carefulUntil, mostNew] = [screen, 0, 0];
    if (pane !== root) pane.scrollIntoView({ block: "nearest", behavior: "instant" });
    move(pane, Math.max(0, (reached.get(pane) ?? 0) - screen));
    await frame();
    keeper.keep();
    for (let from = pane.scrollTop; !isOver; from = pane.scrollTop) {
      const [count, changes] = [keeper.count(), work.changes];
      actedAt = performance.now();
      move(pane, from + Math.max(screen, Math.min(stride, distanceToAwaited(pane))));
      const to = pane.scrollTop;
      await frame();
      const isAtEnd = to >= endOf(pane) - 1 || to <= from;
      const isWaiting = isRecent(work.open) || isRecent(work.timers);
      // A virtual list that has drawn a whole screen of new rows has nothing more to draw.
      const isDrawn = mostNew && keeper.count() - count >= (1 - OVERLAP) * mostNew && !isRecent(work.open);
      if (isAtEnd || ((isWaiting || changes !== work.changes) && !isDrawn)) await settle();
      const gained = keeper.count() - count;
      if (gained && to - from > screen + 1) {
        [stride, carefulUntil] = [screen, to];
        move(pane, from);
        await settle();
        continue;
      }
      keeper.keep();
      if (!isAtEnd) mostNew = mostNew ? Math.min(Math.max(mostNew, gained), 2 * mostNew) : gained;
      stride = gained || to < carefulUntil ? screen : 2 * stride;
      reached.set(pane, to);
      if (to <= from || pane.scrollTop >= endOf(pane) - 1) return finished.set(pane, pane.scrollHeight);
    }
  }

  const extentOf = ({ list = root }) => list.scrollHeight;

  return {
    settle,
    requests: () => work.requests,
    // Scroll the next pane that has more to show. False if none has.
    async scroll() {
      keeper.keep();
      const pane = panes().find((each) => each.scrollHeight > (finished.get(each) ?? 0));
      return Boolean(pane && (await scrollToEnd(pane)));
    },
    find() {
      found = controls.find();
      return found.map(({ kind, element, mayBeTried = false }) => ({
        kind,
        mayBeTried,
        html: element.outerHTML.slice(0, 2000),
        language: element.closest("[lang]")?.lang ?? "",
      }));
    },
    pass: (numbers) => numbers.forEach((number) => controls.spend(found[number].key)),
    async press(number) {
      const control = found[number];
      const items = control.shape ? controls.itemsLike(control.shape) : [];
      pressed = { ...control, items, count: keeper.count(), extent: extentOf(control) };
      actedAt = performance.now();
      // Some tabs answer to the button going down, and not to a click.
      for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
        control.element.dispatchEvent(new PointerEvent(type, { bubbles: true, cancelable: true, composed: true, pointerType: "mouse" }));
      }
      await settle();
    },
    // What the last press did.
    outcome() {
      const { kind, key, shape, items, count, extent } = pressed;
      const [before, after] = [new Set(items), shape ? controls.itemsLike(shape) : []];
      const hasGrown = extentOf(pressed) > extent + SMALLEST_PANE && (kind !== "named" || extentOf(pressed) > tallest);
      tallest = Math.max(tallest, root.scrollHeight);
      const isNew = keeper.count() > count;
      const hasNewItems = after.length > items.length || (isNew && after.some((each) => !before.has(each)));
      const gaveMore = shape ? hasNewItems || (hasGrown && !isNew) : isNew || hasGrown;
      keeper.keep(kind !== "extender");
      if (!gaveMore || kind === "tab" || kind === "disclosure") controls.spend(key);
      if (gaveMore && shape) controls.noteExtended(pressed);
      if (kind === "tab") controls.forgetLists();
      if (kind === "tab" || (gaveMore && kind !== "disclosure" && !hasGrown)) [reached, finished] = [new Map(), new Map()];
      const didSomethingElse = !gaveMore && (isNew || after.length < items.length || work.lastLongTimer >= actedAt);
      return { gaveMore, didSomethingElse, hasLeft: routeOf() !== route };
    },
    rewind(url) {
      for (const [storage, values] of stored) storage.clear(), Object.assign(storage, values);
      history.replaceState(null, "", url);
    },
    async finish() {
      isOver = true;
      keeper.keep();
      for (const pane of panes()) move(pane, 0);
      await frame();
      keeper.putBack();
      if (findsOthers) controls.revealPanels();
    },
  };
}
