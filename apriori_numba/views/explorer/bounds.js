// The controls that bound one column. `onChange` receives [minimum, maximum], where null is no bound.

const BOUND_LABELS = ["at least", "at most"];

class NumberBounds {
  constructor(column, format, onChange) {
    Object.assign(this, { column, format, onChange, bounds: [null, null], texts: ["", ""] });
    this.inputs = BOUND_LABELS.map((label, index) =>
      createElement("input", {
        placeholder: label,
        autocomplete: "off",
        "aria-label": `${column.heading} ${label}`,
        onchange: () => this.commitInput(index),
        onkeydown: ({ key, isComposing }) => key === "Enter" && !isComposing && this.commitInput(index),
      }),
    );
    // The slider sets the minimum to one of `stops`. Its first position removes the minimum.
    const getSliderBound = () => {
      const value = this.slider.valueAsNumber ? column.stops[this.slider.valueAsNumber] : null;
      return { value, text: this.formatBound(value) };
    };
    this.slider = createElement("input", {
      type: "range",
      max: Math.max(column.stops.length - 1, 0),
      value: 0,
      "aria-label": `${column.heading} slider`,
      oninput: () => (this.inputs[0].value = getSliderBound().text),
      onchange: () => this.setBound(0, getSliderBound()),
    });
    this.message = createElement("span", { class: "an-error", role: "alert" });
    this.element = createElement("div", { class: "an-bound" }, createElement("span", { title: column.description }, column.heading), this.slider, ...this.inputs, this.message);
  }

  formatBound(value) {
    return value === null ? "" : this.format.formatUnrounded(value);
  }

  commitInput(index) {
    const text = this.inputs[index].value;
    if (text === this.texts[index]) return this.showText(index);
    const bound = text.trim() ? this.format.parseBound(text, index ? 1 : -1) : { value: null, text: "" };
    if (bound) return this.setBound(index, bound);
    this.inputs[index].setAttribute("aria-invalid", "true");
    this.message.textContent = `“${text}” is not a number, and was not applied.`;
  }

  setBound(index, { value, text }) {
    this.bounds = this.bounds.with(index, value);
    this.texts[index] = text;
    this.showText(index);
    this.onChange(this.bounds);
  }

  showText(index) {
    this.inputs[index].value = this.texts[index];
    this.inputs[index].removeAttribute("aria-invalid");
    this.message.textContent = "";
  }

  // Discard any text that was typed and not applied.
  reset() {
    this.inputs.forEach((_, index) => this.showText(index));
  }

  render(bounds) {
    bounds.forEach((value, index) => {
      if (value === this.bounds[index]) return;
      this.texts[index] = this.formatBound(value);
      this.showText(index);
    });
    this.bounds = bounds;
    this.slider.value = bounds[0] === null ? 0 : Math.max(this.column.stops.findLastIndex((stop) => stop <= bounds[0]), 0);
    this.slider.setAttribute("aria-valuetext", this.texts[0] || "no minimum");
  }

  describeBounds() {
    return this.texts.flatMap((text, index) => (text ? [`${BOUND_LABELS[index]} ${text}`] : [])).join(" and ");
  }
}

// Selects one level of an ordinal column, as equal bounds on its index.
class LevelBounds {
  constructor(column, format, onChange) {
    const options = column.stops.toReversed().map((level) => createElement("option", { value: level }, format.formatValue(level)));
    const onchange = () => onChange(Array(2).fill(this.select.value ? Number(this.select.value) : null));
    this.select = createElement("select", { "aria-label": column.heading, onchange }, createElement("option", { value: "" }, "any"), ...options);
    this.element = createElement("div", { class: "an-bound" }, createElement("span", { title: column.description }, column.heading), this.select);
  }

  reset() {
    this.select.value = "";
  }

  render([level]) {
    this.select.value = level ?? "";
  }

  describeBounds() {
    return `is ${this.select.selectedOptions[0].text}`;
  }
}
