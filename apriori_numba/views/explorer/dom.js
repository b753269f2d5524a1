// Building elements. Labels enter the page only as text nodes and attribute values.

const CONTROL_TAGS = ["button", "input", "select", "summary"];

// An attribute that starts with "on" adds an event listener.
function createElement(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  // JupyterLab's shortcuts match the focused element itself, so this has no effect on an ancestor.
  if (CONTROL_TAGS.includes(tag) || "tabindex" in attributes) element.dataset.lmSuppressShortcuts = "true";
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

function createDetails(title, isOpen, ...children) {
  return createElement("details", isOpen ? { open: "" } : {}, createElement("summary", {}, title), ...children);
}

// The commas are text, so that they are copied and printed.
function createItemLabels(itemset, spec) {
  return itemset.flatMap((item, index) => [...(index ? [", "] : []), createElement("bdi", { class: "an-item" }, spec.items[item])]);
}

class Tooltip {
  element = createElement("div", { class: "an-tooltip", role: "tooltip", hidden: "" });

  // Show `children` below the viewport position `x`, `y`, and within the explorer's width.
  show(x, y, ...children) {
    this.element.replaceChildren(...children);
    this.element.hidden = false;
    const parentRect = this.element.offsetParent.getBoundingClientRect();
    const left = Math.min(x - parentRect.left, parentRect.width - this.element.offsetWidth);
    Object.assign(this.element.style, { left: `${Math.max(left, 0)}px`, top: `${y - parentRect.top}px` });
  }

  hide() {
    this.element.hidden = true;
  }
}
