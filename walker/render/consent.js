// Hides consent banners and undoes what they did to hold the page still. It presses nothing, so it gives no answer.
() => {
  const { all, parentOf } = window[Symbol.for("walker")];
  const NAMED = /cookie|consent|gdpr|ccpa|(?<![a-z])cmp(?![a-z])/i;
  // Nearly every language borrows the word.
  const WORD = /cookie|куки|çerez|eväste|süti|ciastecz|kakor|informasjonskaps|クッキー|쿠키|คุกกี้|עוגיות|تعريف الارتباط/i;
  const DIALOG = "dialog, [role*=dialog]";
  const [SENTENCE, LONGEST_BANNER, MOST_LINKS] = [25, 6000, 12];

  const floats = (element) => /fixed|sticky/.test(getComputedStyle(element).position) || element.matches("dialog[open]");
  const namesOf = (element) => ["id", "class", "aria-label", "title"].map((name) => element?.getAttribute(name)).join(" ");
  const hide = (element) => {
    element.close?.();
    element.setAttribute("hidden", "");
    element.style.setProperty("display", "none", "important");
  };

  function isBanner(layer) {
    const text = layer.innerText ?? "";
    const links = [...layer.querySelectorAll("a[href]")];
    // An application's whole frame may be fixed too, and a shop may sell cookies.
    if (text.length > LONGEST_BANNER || links.length > MOST_LINKS || layer.querySelector("main, nav, article")) return false;
    // A library may mark the whole document while its dialog is open.
    const isDialog = Boolean(layer.matches(DIALOG) || layer.querySelector(DIALOG));
    const marked = [layer, ...layer.children, parentOf(layer), document.documentElement];
    if (marked.some((each) => (isDialog || !each?.contains(document.body)) && NAMED.test(namesOf(each)))) return true;
    const prose = links.reduce((rest, link) => rest.replace(link.innerText, ""), text);
    const isAllThereIs = !isDialog && text.length >= document.body.innerText.length - SENTENCE;
    return !isAllThereIs && prose.split("\n").some((line) => line.length >= SENTENCE && WORD.test(line));
  }

  const layers = new Set();
  const climbed = new Set([document.body, document.documentElement]);
  for (let each of all("button, [role=button], input[type=button], input[type=submit], a[href^='#'], a:not([href]), iframe")) {
    for (; each && !climbed.has(each); each = parentOf(each)) {
      climbed.add(each);
      if (floats(each) && each.checkVisibility()) layers.add(each);
    }
  }
  const banners = [...layers].filter(isBanner);
  if (!banners.length) return;
  banners.forEach(hide);

  for (const backdrop of document.elementsFromPoint(innerWidth / 2, innerHeight / 2)) {
    const isEmpty = !backdrop.innerText?.trim() && !backdrop.querySelector("img, canvas, video, iframe");
    if (floats(backdrop) && isEmpty && !climbed.has(backdrop)) hide(backdrop);
  }
  for (const root of [document.documentElement, document.body]) {
    const { overflowY, position } = getComputedStyle(root);
    if (overflowY === "hidden" || overflowY === "clip") root.style.setProperty("overflow", "visible", "important");
    if (position === "fixed") root.style.setProperty("position", "static", "important");
  }
  for (const each of document.body.children) {
    if (each.checkVisibility()) ["inert", "aria-hidden"].forEach((name) => each.removeAttribute(name));
  }
}
