"""The JavaScript that is run in a page."""

DESCRIBE = "it => `<${it.localName}> ${(it.innerText || it.ariaLabel || it.alt || it.value || '').slice(0, 100)}`"
ARE_ON_THE_PAGE = """(all) => all.map((it) => {
  const box = it.getBoundingClientRect();
  const isRightToLeft = getComputedStyle(document.documentElement).direction === "rtl";
  let [right, bottom] = [box.right, box.bottom];
  for (let at = it; at; at = at.parentElement) [right, bottom] = [right + at.scrollLeft, bottom + at.scrollTop];
  return (isRightToLeft || right > 0) && bottom > 0;
})"""
# Much the same as the accessibility tree says, at a tenth of its cost. It only serves to notice a difference.
CONTENT = """() => {
  const named = /^(role|alt|title|href|placeholder|type|aria-(?!controls|owns|activedescendant|.*by$).*)$/;
  const read = (root) => [...root.querySelectorAll("*")].map((it) => [
    it.shadowRoot ? read(it.shadowRoot) : "",
    (it.closest("select") ?? it).checkVisibility() ? [
      it.localName, it.value, it.checked, it.disabled,
      [...it.childNodes].map((node) => (node.nodeType === 3 ? node.data.trim() : "")).join(""),
      [...it.attributes].filter(({ name }) => named.test(name)).map(({ name, value }) => `${name}=${value}`),
    ].filter((part) => typeof part !== "function").join() : "",
  ].join("")).join("");
  return read(document).toWellFormed();
}"""
# It returns once the page has nothing more urgent to do. The page's stopped clock does not hold it up.
IDLE = """() => scheduler.postTask(() => {}, { priority: "background" })"""
LINKS = """() => [...document.querySelectorAll("a[href]:not([download], [data-method], [data-turbo-method])")]
  .map((link) => String(link.href))"""
# Markup that only waits in a script or a <template> has not been rendered.
MARKS = """(mark) => {
  const copy = document.implementation.createHTMLDocument().importNode(document.documentElement, true);
  copy.querySelectorAll("script, template").forEach((element) => (element.innerHTML = ""));
  return [...copy.outerHTML.matchAll(new RegExp(mark + "([0-9]{1,9})", "g"))].map((found) => Number(found[1]));
}"""
# A style sheet's mark counts once it is `loaded`, or if it is `applied` to an element that can be seen.
STYLE_MARKS = """(mark) => {
  const text = (sheet) => {
    try {
      return [...sheet.cssRules].map((rule) => (rule.styleSheet ? text(rule.styleSheet) : rule.cssText)).join("");
    } catch {
      return "";
    }
  };
  const found = [...[...document.styleSheets, ...document.adoptedStyleSheets].map(text).join("")
    .matchAll(new RegExp(`(--${mark}([0-9]{1,9})): ?(loaded|applied)`, "g"))];
  const styles = !found.length ? [] : [...document.querySelectorAll("*")].filter((it) => it.checkVisibility())
    .flatMap((it) => [getComputedStyle(it), ...["::before", "::after"].map((part) => getComputedStyle(it, part))
      .filter((style) => style.content !== "none")]);
  return found.filter(([, name, , value]) => value === "loaded" || styles.some((style) => style.getPropertyValue(name)))
    .map(([, , number]) => Number(number));
}"""
# The texts and controls that are on the page but cannot be read or reached. Only the first screen is tried for cover.
OBSCURED = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const light = (colours) => {
    for (const colour of ["white", ...colours]) {
      canvas.fillStyle = colour;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [red, green, blue] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => (part / 255) ** 2.2);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  };
  const problem = (it) => {
    const box = it.getBoundingClientRect(), styles = [];
    for (let outer = it; outer; outer = outer.parentElement) styles.push(getComputedStyle(outer));
    if (box.width < 2 || box.height < 4 || parseFloat(styles[0].fontSize) < 7) return "too small to read";
    if (box.right + scrollX < 0 || box.bottom + scrollY < 0 || box.left > innerWidth) return "off the screen";
    const behind = styles.map((style) => style.backgroundColor).reverse();
    const contrast = Math.abs(Math.log(light([...behind, styles[0].webkitTextFillColor]) / light(behind)));
    const isPlain = styles.every((style) => style.backgroundImage === "none");
    const opacity = styles.reduce((product, style) => product * style.opacity, 1);
    if (opacity < 0.3 || (isPlain && contrast < Math.log(1.6))) return "too faint to read";
    const line = it.getClientRects()[0];
    const top = document.elementFromPoint(line.x + line.width / 2, line.y + line.height / 2);
    return top && !it.contains(top) ? "covered" : "";
  };
  const ownText = (it) => [...it.childNodes].map((node) => (node.nodeType === 3 ? node.data : "")).join(" ").trim()
    || (it.matches("input, select, textarea, button") ? it.ariaLabel || it.name || it.localName : "");
  const root = document.documentElement;
  return [...document.querySelectorAll("body *")].filter((it) => ownText(it) && it.checkVisibility()).slice(0, 1000)
    .flatMap((it) => [problem(it)].filter(Boolean).map((why) => `"${ownText(it).slice(0, 40)}" is ${why}`))
    .map((sentence) => sentence.toWellFormed().replace(/\\s+/g, " "))
    .concat(root.scrollWidth > root.clientWidth + 1 ? ["the page is wider than the screen"] : []);
}"""
SAME_RANDOM_NUMBERS = """{
  let state = 1;
  Math.random = () => (state = (state * 48271) % 2147483647) / 2147483647;
  crypto.getRandomValues = (array) => {
    const bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    bytes.forEach((_, index) => (bytes[index] = Math.random() * 256));
    return array;
  };
  crypto.randomUUID = () =>
    "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => Math.floor(Math.random() * 16).toString(16));
}"""
HIDE = """(selectors) => selectors.forEach((selector) => document.querySelectorAll(selector).forEach((element) => {
  element.shiftlineDisplay ??= [element.style.display, element.style.getPropertyPriority("display")];
  element.style.setProperty("display", "none", "important");
}))"""
SHOW_AGAIN = """() => document.querySelectorAll("*").forEach(
  (element) => element.shiftlineDisplay && element.style.setProperty("display", ...element.shiftlineDisplay))"""
# What a step could call each of these elements.
NAMES = """(selector) => [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility()).map((it) =>
  it.labels?.[0]?.innerText || it.ariaLabel || it.placeholder || (it.matches("select, textarea") ? "" : it.innerText)
    || (it.type === "submit" ? it.value : it.name || it.id))"""
# A page is not ready while it is blank, shows nothing but an animation, or says that it is busy.
IS_LOADING = """() => {
  const text = (document.body?.innerText ?? "").trim();
  const shows = (selector) => [...document.querySelectorAll(selector)].some((element) => element.checkVisibility());
  const spins = document.getAnimations().some((one) => one.effect.getTiming().iterations === Infinity);
  return /^\\s*(loading|please wait)[\\s.…]*$/im.test(text)
    || shows("[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:not([value])")
    || (!text && (spins || !shows("img, svg, canvas, video, iframe, input, textarea, embed, object")));
}"""
