// Keeps what a page removes as it is scrolled or pressed, such as the rows of a virtual list, and puts it back at the end.
//
// A virtual list may also write the next item over an old one, so an element is not enough. Each look at the page makes
// an immutable copy of it, which shares with the last copy all that has not changed. Comparing the two shows what was lost.
(work) => {
  const PLACEHOLDER = 40;
  const LEFT_OUT = new Set(["script", "style", "noscript", "template", "iframe"]);
  const copies = new Map();
  const seen = new Set();
  // For each element that has lost children, their copies by key.
  const kept = new Map();
  let [looks, novelty, last] = [0, 0, null];

  function invalidate(changes) {
    for (const { target } of changes) {
      let each = target instanceof Element ? target : (target.host ?? target.parentElement);
      for (; each; each = work.parentOf(each)) copies.delete(each);
    }
  }
  const observer = new MutationObserver(invalidate);

  function childrenOf(element) {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return assigned.length ? assigned : [...(element.shadowRoot ?? element).childNodes];
  }

  function piece(text) {
    if (text && !seen.has(text)) seen.add(text), novelty++;
    return text && text + "\n";
  }

  function copyOf(element) {
    if (copies.has(element)) return copies.get(element);
    const [children, elements] = [[], []];
    let own = piece(element.getAttribute("href") ?? "");
    let key = own;
    for (const child of childrenOf(element)) {
      if (child instanceof Text) {
        const text = piece(child.data.trim());
        children.push(child.data), (own += text), (key += text);
      } else if (child instanceof Element && !LEFT_OUT.has(child.localName)) {
        const copy = copyOf(child);
        children.push(copy), elements.push(copy), (key += copy.key);
      }
    }
    const attributes = Array.from(element.attributes, ({ name, value }) => [name, value]);
    const shape = [element, ...elements.slice(0, 2).map((each) => each.element)].map((each) => each.localName).join();
    const copy = { element, attributes, children, elements, own, key, shape, look: looks, top: element.getBoundingClientRect().top };
    copies.set(element, copy);
    return copy;
  }

  function look() {
    for (const root of work.roots) observer.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["href", "src"] });
    invalidate(observer.takeRecords());
    looks++;
    return copyOf(document.body);
  }

  const areAlike = (a, b) => a !== b && a.shape === b.shape && a.key.length < 8 * b.key.length && b.key.length < 8 * a.key.length;
  const hasLink = (copy) => copy.element.localName === "a" || copy.elements.some(hasLink);
  const firstOf = (copy) => copy?.key.split("\n", 1)[0];
  const holdsAll = (now, before) => new Set(now.key.split("\n")).isSupersetOf(new Set(before.key.split("\n")));

  function compare(before, after, keepsAll) {
    if (before === after || before.key === after.key) return;
    const present = new Set(after.elements.map((each) => each.key));
    const successors = new Map(after.elements.map((each) => [each.element, each]));
    const counts = Map.groupBy(before.elements, (each) => each.key);
    // Placeholders repeat, and a clock has no words.
    const changed = before.elements.filter(({ key }) => !present.has(key) && counts.get(key).length === 1 && /\p{L}/u.test(key));
    const lost = changed.filter((each) => !successors.has(each.element) || !holdsAll(successors.get(each.element), each));
    // An element that merely holds a list changes too, but it has no siblings like it that do, and keeps its heading.
    const isItem = (copy) =>
      [...(kept.get(before.element)?.values() ?? []), ...lost].some((each) => areAlike(copy, each)) ||
      (before.elements.filter((each) => areAlike(copy, each)).length > 1 && firstOf(successors.get(copy.element)) !== firstOf(copy));
    const isList = lost.some(isItem);
    for (const copy of changed) {
      const successor = successors.get(copy.element);
      const isWorthKeeping = successor
        ? (isList && lost.includes(copy) && (isItem(copy) || hasLink(copy))) || (keepsAll && copy.own && copy.own !== successor.own)
        : keepsAll || isList || hasLink(copy) || copy.key.length > PLACEHOLDER || after.elements.some((each) => areAlike(copy, each));
      if (isWorthKeeping && !copy.element.matches("button, [role=tab], [role=tablist], [role=status]")) {
        const children = kept.get(before.element) ?? kept.set(before.element, new Map()).get(before.element);
        if (!children.has(copy.key)) children.set(copy.key, copy);
      } else if (successor) {
        compare(copy, successor, keepsAll);
      }
    }
  }

  const inOrder = (a, b) => a.look - b.look || a.top - b.top;

  // A copy's children, with those that it had lost after the last one that is like them.
  function withLost(copy) {
    const present = new Set(copy.elements.map((each) => each.key));
    const earlier = kept.get(copy.element) ?? new Map();
    const lost = [...earlier.values()].filter((each) => !present.has(each.key)).sort(inOrder);
    const children = [...copy.children];
    for (const each of lost) {
      const alike = children.filter((other) => other.key && other.element.localName === each.element.localName);
      const previous = alike.findLast((other) => inOrder(earlier.get(other.key) ?? other, each) <= 0 && other.shape === each.shape);
      const next = alike.find((other) => other.shape === each.shape);
      children.splice(previous ? children.lastIndexOf(previous) + 1 : next ? children.indexOf(next) : children.length, 0, each);
    }
    return children;
  }

  function build(copy, children = withLost(copy)) {
    const { namespaceURI, localName } = copy.element;
    // A custom element would draw itself afresh.
    const element = document.createElementNS(namespaceURI, localName.includes("-") ? "div" : localName);
    for (const [name, value] of copy.attributes) if (/^[a-z][\w-]*$/i.test(name)) element.setAttribute(name, value);
    element.append(...children.map((each) => (each.element ? build(each) : each)));
    return element;
  }

  function restore(copy) {
    const { element, elements } = copy;
    const lost = kept.get(element);
    // A list's script would move or remove what is put back, so it is left to carry on with the original.
    if (elements.some((each) => each.key) && elements.every((each) => !each.key || getComputedStyle(each.element).position === "absolute")) {
      // Such a list's rows are in no order, and some are out of use.
      const rows = new Map([...elements.map((each) => [each.key, each]), ...lost]);
      return element.replaceWith(build(copy, [...rows.values()].sort(inOrder)));
    }
    const shapes = new Set(Array.from(lost.values(), (each) => each.shape));
    if (elements.length > 1 && element !== document.body && elements.every((each) => !each.key || shapes.has(each.shape))) {
      return element.replaceWith(build(copy));
    }
    let next = null;
    for (const each of withLost(copy).reverse()) {
      if (!each.element) continue;
      const node = elements.includes(each) ? each.element : build(each);
      if (node !== each.element) next ? next.before(node) : (element.shadowRoot ?? element).append(node);
      next = node;
    }
  }

  return {
    // How many pieces of text and links the page has shown so far.
    count: () => (look(), novelty),
    // Keep the items that have gone since the last call. With `keepsAll`, keep any text.
    keep(keepsAll) {
      const now = look();
      if (last) compare(last, now, keepsAll);
      last = now;
    },
    putBack() {
      this.keep();
      const lists = [...kept.keys()].filter((each) => each.isConnected && copies.has(each));
      lists.map((each) => copies.get(each)).forEach(restore);
      observer.disconnect();
    },
  };
}
