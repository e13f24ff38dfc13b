// Finds the controls that may show more of a page, by their place and their roles. Their words are judged elsewhere.
(work, named, findsOthers) => {
  const [FEWEST_ITEMS, FEWEST_PLAIN_ITEMS, PLACEHOLDER, CAPTION, MOST_LEVELS] = [2, 5, 40, 120, 6];
  const PRESSABLE = `button, input[type=button], [role=button], [onclick], a:not([href]), a[href=''], a[href='#'],
    a[href^='javascript:' i], [class*=more i], [id*=more i]`;
  const AROUND_CONTENT = "nav, header, footer, [role=navigation], [role=menu], [role=tablist]";
  const spent = new Set();
  // For the place of each list that has been extended, the key of the control that did it.
  const extendedBy = new Map();

  const textOf = (element) => (element.textContent || element.value || "").trim();
  const shapeOf = (element) => `${element.localName} ${element.classList[0] ?? ""}`;
  const hasContent = (element) => textOf(element).length >= PLACEHOLDER || element.querySelector("a[href]");
  const panelOf = (control) => control.getRootNode().getElementById(control.getAttribute("aria-controls"));
  const submits = (control) => control.form && /submit|image|reset/.test(control.type);
  const isLink = (link) => link && !/^(#(?![/!])|javascript:|$)/i.test(link.getAttribute("href"));
  const isUsable = (control) =>
    control.checkVisibility({ visibilityProperty: true }) &&
    !control.matches(":disabled, [aria-disabled=true]") &&
    !submits(control.closest("button, input") ?? control) &&
    !isLink(control.closest("a[href]"));

  // Where an element is, in terms that outlast its being drawn again.
  function placeOf(element) {
    const parent = work.parentOf(element);
    if (!parent) return "";
    const panel = element.role === "tabpanel" ? element.id + element.getAttribute("aria-labelledby") : "";
    return `${placeOf(parent)}/${[...element.parentNode.children].indexOf(element)}${panel}`;
  }

  // The largest group of these elements that look alike, if that makes a list.
  function itemsAmong(elements) {
    const shown = elements.filter((each) => !each.matches("button, script, style, p, h1, h2, h3, h4") && (textOf(each) || each.querySelector("a, img")));
    const groups = [...Map.groupBy(shown, shapeOf).values()];
    const items = groups.reduce((a, b) => (b.length > a.length ? b : a), []);
    return items.length >= FEWEST_ITEMS && 2 * items.length > shown.length ? items : null;
  }

  function itemsIn(element, levels = MOST_LEVELS) {
    const children = [...(element.shadowRoot ?? element).children];
    const size = textOf(element).length;
    const largest = children.find((each) => 2 * textOf(each).length > size);
    return (largest && levels && itemsIn(largest, levels - 1)) || itemsAmong(children);
  }

  // The list that ends just before a control. A caption such as "30 of 90" or other controls may come between them.
  function itemsBefore(control) {
    for (let holder = control, level = 0; holder && level < MOST_LEVELS; holder = work.parentOf(holder), level++) {
      if (textOf(holder).length > textOf(control).length + CAPTION) return null;
      const earlier = [];
      for (let each = holder.previousElementSibling; each; each = each.previousElementSibling) earlier.push(each);
      const siblings = itemsAmong(earlier);
      // The control is a part of the last item, if that looks like the others.
      if (siblings?.length > FEWEST_ITEMS) return shapeOf(holder) === shapeOf(siblings[0]) && textOf(holder) !== textOf(control) ? null : siblings;
      for (const each of earlier.filter((each) => !each.matches("script, style"))) {
        const items = each.matches(PRESSABLE) && each.children.length < FEWEST_ITEMS ? null : itemsIn(each);
        if (items && !items[0].matches("span, b, i, label")) return items;
        if (textOf(each).length > CAPTION) return null;
      }
    }
    return null;
  }

  function* extenders() {
    const found = work.all(PRESSABLE).filter((each) => textOf(each).length < CAPTION && !each.querySelector("button, input, a, [role=button]"));
    const controls = found.filter((each) => !each.matches("[role=tab], [aria-haspopup], [aria-expanded=true], [aria-pressed]"));
    const labels = Map.groupBy(controls.filter((each) => !each.parentElement?.closest("button")), textOf);
    for (const [label, alike] of labels) {
      for (const element of alike) {
        const items = isUsable(element) && itemsBefore(element);
        if (!items || items[0].closest(AROUND_CONTENT)) continue;
        const isSubstantial = items.length >= FEWEST_PLAIN_ITEMS || (items.length > FEWEST_ITEMS && items.every((each) => each.querySelector("a, img")));
        const [list, place] = [work.parentOf(items[0]), placeOf(work.parentOf(items[0]))];
        const isPageNumber = /^\d+$/.test(label);
        const key = `list ${place} ${isPageNumber ? label : label.replace(/\d+/g, "")}`;
        // One that is repeated belongs to an item, and one beside a control that extends the list does something else.
        const mayBeTried = extendedBy.has(place) && !isPageNumber ? extendedBy.get(place) === key : isSubstantial && alike.length === 1;
        yield { kind: "extender", element, list, shape: shapeOf(items[0]), place, key, mayBeTried };
      }
    }
  }

  function* others(kind, selector) {
    for (const element of work.all(selector)) {
      const key = `${kind} ${placeOf(element)} ${textOf(element)}`;
      const panel = panelOf(element);
      if (element.matches("[aria-selected=true]") || (panel && hasContent(panel) && !panel.checkVisibility())) spent.add(key);
      if (isUsable(element)) yield { kind, element, key };
    }
  }

  function* namedControls() {
    for (const element of named.flatMap(work.all)) {
      if (element.checkVisibility() && !submits(element)) yield { kind: "named", element, key: `list ${placeOf(element)} ${textOf(element)}` };
    }
  }

  return {
    // The controls that have not been pressed to the end, in the order in which to press them.
    find() {
      const found = [...namedControls()];
      if (findsOthers) {
        const closed = "[aria-expanded=false]:not([role=tab], [role=combobox], input, [aria-haspopup]:not([aria-haspopup=false]))";
        const unloaded = work.all("details:not([open]) > summary").filter((each) => textOf(each.parentNode).length < textOf(each).length + PLACEHOLDER);
        const summaries = unloaded.filter(isUsable).map((element) => ({ kind: "disclosure", element, key: placeOf(element) }));
        // The tabs within a tab's panel come before the next tab.
        const depthOf = (tab) => tab.key.split("/").length;
        const tabs = [...others("tab", "[role=tab]")].sort((a, b) => depthOf(b) - depthOf(a));
        found.push(...extenders(), ...others("disclosure", closed), ...summaries, ...tabs);
      }
      return found.filter((each) => !spent.has(each.key));
    },
    spend: (key) => spent.add(key),
    // Another tab may show another list in the same place.
    forgetLists: () => spent.forEach((key) => key.startsWith("list ") && spent.delete(key)),
    noteExtended: ({ place, key }) => extendedBy.set(place, key),
    itemsLike: (shape) => work.all(CSS.escape(shape.split(" ")[0])).filter((each) => shapeOf(each) === shape && each.checkVisibility()).map(textOf),
    // Show the panels that have content, of which a page shows one at a time.
    revealPanels() {
      const controls = work.all("[role=tab][aria-controls], [aria-expanded][aria-controls]:not([aria-haspopup])");
      const panels = [...controls.filter((each) => each.checkVisibility() && !each.closest("nav, header")).map(panelOf), ...work.all("[role=tabpanel]")];
      for (const panel of panels.filter((each) => each && textOf(each))) {
        ["hidden", "aria-hidden"].forEach((name) => panel.removeAttribute(name));
        if (panel.style.display === "none") panel.style.display = "";
      }
      for (const details of work.all("details:not([open])")) {
        if (hasContent(details) && !details.closest("nav, header")) details.removeAttribute("name"), (details.open = true);
      }
    },
  };
}
