// An htmx swap that changes only what differs, so that scroll, focus, typed text and what is open all stay.
// An element is known again by its data-key or id. One marked data-loaded fills itself, and is left alone.

function keyOf(node) {
  return `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;
}

function morphAttributes(old, fresh) {
  const isUsers = (name) => name === "open" && old.nodeName === "DETAILS";
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name) && !isUsers(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isUsers(name)) old.setAttribute(name, value);
  }
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-loaded], [popover], input, select:focus") || old.isEqualNode(fresh)) return;
  morphAttributes(old, fresh);
  const spare = Map.groupBy([...old.childNodes], keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  // What is gone goes first, and text makes way for an element, so that none is moved without need.
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    while (kept?.nodeType === Node.ELEMENT_NODE && next && next.nodeType !== Node.ELEMENT_NODE) {
      next = next.nextSibling;
      (next?.previousSibling ?? old.lastChild).remove();
    }
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
}

htmx.defineExtension("morph", {
  handleSwap(style, target, fragment) {
    if (style !== "morph") return false;
    const focused = document.activeElement;
    morph(target, fragment.querySelector("main"));
    if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
    return [target];
  },
});
