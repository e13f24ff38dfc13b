// A frame as HTML, with open shadow roots laid out as they are shown. It runs where the page cannot tamper with it.
//
// `url` is the page's own, or null for a frame within it, of which only the body is wanted. `frames` is markup to put
// at the end. The answer has no `html` if that would be longer than `limit`.
(url, frames, limit) => {
  const VOID = new Set("area base br col embed frame hr img input link meta param source track wbr".split(" "));
  const RAW = new Set("script style noscript noframes noembed iframe xmp".split(" "));
  const OF_THE_WHOLE_PAGE = new Set(["base", "meta", "title"]);
  const ADDRESSES = new Set(["href", "src", "poster", "data", "xlink:href"]);
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
  const escape = (text) => text.replace(/[&<>"]/g, (char) => ESCAPES[char]);
  // A form's fields hide the form's own properties: <input name="attributes">.
  const get = (node, name) => Reflect.get(HTMLElement.prototype, name, node);

  const isFrame = url === null;
  const hasMoved = isFrame || new URL(url).pathname !== location.pathname;
  function absolute(reference) {
    const staysHere = !reference.trim() || (reference.startsWith("#") && !isFrame);
    return !staysHere && URL.canParse(reference, document.baseURI) ? new URL(reference, document.baseURI).href : reference;
  }

  function attribute({ name, value }) {
    if (name === "srcdoc") return ""; // is among `frames`
    if (hasMoved && ADDRESSES.has(name)) value = absolute(value);
    if (hasMoved && name === "srcset") value = value.replace(/(^\s*|,\s*)(\S*[^\s,])/g, (_, gap, each) => gap + absolute(each));
    return ` ${name}="${escape(value)}"`;
  }

  function contentOf(element) {
    if (element instanceof HTMLTemplateElement) return [...element.content.childNodes];
    if (element instanceof HTMLSlotElement && element.assignedNodes().length) return element.assignedNodes();
    const children = [...get(element, "childNodes")];
    const shadow = get(element, "shadowRoot");
    if (!shadow) return children;
    // What no slot takes is not shown, but a fragment can still name it.
    const unshown = children.filter((child) => child instanceof Element && !child.assignedSlot);
    return [...shadow.childNodes, ...(unshown.length ? ["<span hidden>", ...unshown, "</span>"] : [])];
  }

  // Libraries that style by script add their rules to an empty element's sheet.
  const textOf = (element) => element.textContent || Array.from(element.sheet?.cssRules ?? [], (rule) => rule.cssText).join(" ");

  if (!/html/.test(document.contentType)) return { url: location.href, html: "" };
  const root = document.documentElement;
  const body = document.body ?? root;
  const stack = isFrame ? (body ? contentOf(body).reverse() : []) : [root ?? "", "<!DOCTYPE html>"];
  let html = "";
  while (stack.length && html.length <= limit) {
    const node = stack.pop();
    if (typeof node === "string") {
      html += node;
    } else if (node instanceof Text) {
      html += escape(node.data).replaceAll("&quot;", '"');
    } else if (node instanceof Element) {
      const tag = get(node, "localName");
      if (isFrame && OF_THE_WHOLE_PAGE.has(tag)) continue;
      html += `<${tag}${Array.from(get(node, "attributes"), attribute).join("")}>`;
      if (RAW.has(tag)) {
        html += `${textOf(node).replace(new RegExp(`<(?=/${tag}|!--)`, "gi"), "<\\")}</${tag}>`;
      } else if (!VOID.has(tag)) {
        stack.push(`${node === body ? frames : ""}</${tag}>`);
        for (const child of contentOf(node).reverse()) stack.push(child);
      }
    }
  }
  return { url: location.href, html: html.length <= limit ? html.toWellFormed() : null };
}
