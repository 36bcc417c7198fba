"""The JavaScript that is run in a page."""

DESCRIBE = "it => `<${it.localName}> ${(it.innerText || it.ariaLabel || it.alt || it.value || '').slice(0, 100)}`"
LINKS = """() => [...document.querySelectorAll("a[href]:not([download], [data-method], [data-turbo-method])")]
  .map((link) => String(link.href))"""
# Markup that only waits in a script or a <template> has not been rendered.
MARKS = """(mark) => {
  const copy = document.implementation.createHTMLDocument().importNode(document.documentElement, true);
  copy.querySelectorAll("script, template").forEach((element) => (element.innerHTML = ""));
  return [...copy.outerHTML.matchAll(new RegExp(mark + "([0-9]{1,9})", "g"))].map((found) => Number(found[1]));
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
