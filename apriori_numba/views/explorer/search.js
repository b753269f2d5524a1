// The search for items: a combobox that matches words in any order, in names and in codes.

const SIDE_LABELS = { has: "anywhere", antecedent_has: "on the left", consequent_has: "on the right" };
const MAX_SUGGESTIONS = 50;

// Ignore case, accents and the amount of white space.
function normalizeText(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim().replace(/\s+/g, " ");
}

class ItemSearch {
  // `onSelect` receives a key of `SIDE_LABELS` and the index of an item.
  constructor(spec, onSelect) {
    Object.assign(this, { spec, onSelect, matches: [], activeIndex: 0 });
    const label = `Search the ${spec.itemNoun}`;
    // The default action of a press would close the list before the click arrives.
    this.list = createElement("div", { id: `an-${Math.random()}`, role: "listbox", hidden: "", onmousedown: (event) => event.preventDefault() });
    this.input = createElement("input", {
      role: "combobox",
      placeholder: label,
      autocomplete: "off",
      autocapitalize: "off",
      spellcheck: "false",
      "aria-label": label,
      "aria-autocomplete": "list",
      "aria-controls": this.list.id,
      "aria-expanded": "false",
      oninput: () => this.updateMatches(),
      onclick: () => this.updateMatches(),
      onblur: () => this.setExpanded(false),
      onkeydown: (event) => this.handleKey(event),
    });
    const options = Object.entries(SIDE_LABELS).map(([value, text]) => createElement("option", { value }, text));
    this.sideSelect = createElement("select", { "aria-label": "Side of the rule" }, ...options);
    this.message = createElement("span", { class: "an-error", role: "alert" });
    const combobox = createElement("div", { class: "an-combobox" }, this.input, this.list);
    const sideSelects = spec.itemsetColumns.length > 1 ? [this.sideSelect] : [];
    this.element = createElement("div", { class: "an-row an-search" }, combobox, ...sideSelects, this.message);
  }

  reset() {
    this.input.value = this.message.textContent = "";
    this.sideSelect.selectedIndex = 0;
  }

  // Return the indices of the matching items: exact matches first, and then the shortest names.
  findMatches(text) {
    const { items, codes } = this.spec;
    this.keys ??= items.map((item, index) => [item, codes[index]].map(normalizeText));
    const query = normalizeText(text);
    const words = query.split(" ");
    const getRank = (index) => (items[index] === text || codes[index] === text ? -2 : this.keys[index].includes(query) ? -1 : items[index].length);
    const matches = [...items.keys()].filter((index) => words.every((word) => this.keys[index].some((key) => key.includes(word))));
    return query ? matches.sort((a, b) => getRank(a) - getRank(b)) : matches;
  }

  updateMatches() {
    const { items, codes, itemNoun, rowNoun } = this.spec;
    const matches = this.findMatches(this.input.value);
    this.matches = matches.slice(0, MAX_SUGGESTIONS);
    const createOption = (item, index) => {
      const code = items[item].includes(codes[item]) ? [] : [" ", createElement("bdi", { class: "an-caption" }, codes[item])];
      return createElement("div", { id: `${this.list.id}-${index}`, role: "option", onclick: () => this.selectItem(item) }, createElement("bdi", {}, items[item]), ...code);
    };
    const hiddenCount = matches.length - this.matches.length;
    const footer = hiddenCount ? [createElement("div", { class: "an-caption" }, `${formatDecimals(hiddenCount, 0)} more: type to narrow the list.`)] : [];
    this.list.replaceChildren(...this.matches.map(createOption), ...footer);
    this.message.textContent = matches.length ? "" : `No ${itemNoun.slice(0, -1)} in these ${rowNoun} matches.`;
    this.setExpanded(matches.length > 0);
    this.activateOption(0);
  }

  setExpanded(isExpanded) {
    this.list.hidden = !isExpanded;
    this.input.setAttribute("aria-expanded", isExpanded);
    this.input.removeAttribute("aria-activedescendant");
  }

  activateOption(index) {
    const option = this.list.children[(this.activeIndex = index)];
    if (!option) return;
    this.list.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
    option.setAttribute("aria-selected", "true");
    this.input.setAttribute("aria-activedescendant", option.id);
    this.list.scrollTop = option.offsetTop - this.list.clientHeight / 2;
  }

  handleKey(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || ["Enter", "Escape"].includes(event.key))) return;
    event.preventDefault();
    if (event.key === "Escape") this.setExpanded(false);
    else if (this.list.hidden) this.updateMatches();
    else if (step) this.activateOption((this.activeIndex + step + this.matches.length) % this.matches.length);
    else this.selectItem(this.matches[this.activeIndex]);
  }

  selectItem(item) {
    this.input.value = "";
    this.setExpanded(false);
    this.onSelect(this.sideSelect.value, item);
  }
}
