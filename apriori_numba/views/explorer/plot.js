// The scatter plot. Plotly interprets tags in its texts, so it gets no item labels.

const COLOR_SCALE = [[0, "#4f8fdb"], [0.5, "#2fb59b"], [1, "#f09324"]];
const GRID_COLOR = "rgba(128, 128, 128, 0.25)";
const TRANSPARENT = "rgba(0, 0, 0, 0)";
const AXIS_LABELS = { x: "across", y: "up", color: "colour" };

function escapeForPlotly(text) {
  return text.replace(/[&<$%]/g, (character) => `&#${character.charCodeAt(0)};`);
}

class ScatterPlot {
  // `onChange` receives changes to the state. Nothing is drawn until `plotlyPromise` resolves.
  constructor(spec, formats, tooltip, plotlyPromise, onChange) {
    Object.assign(this, { spec, formats, tooltip, onChange });
    this.headings = new Map(spec.columns.map(({ name, heading }) => [name, heading]));
    this.selects = new Map(Object.keys(AXIS_LABELS).map((key) => [key, this.createAxisSelect(key)]));
    const labels = [...this.selects].map(([key, select]) => createElement("label", {}, `${AXIS_LABELS[key]} `, select));
    this.graph = createElement("div", { class: "an-plot" });
    this.caption = createElement("p", { class: "an-caption" }, "The plot is loading.");
    const figure = createElement("div", { class: "an-result" }, this.graph, this.caption);
    // Plotly would turn a swipe into a selection. It still gets the mouse events that follow a tap.
    figure.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
    // Plotly would take the second press of a double click for a click, which selects a dot again.
    const handlePress = (event) => {
      if (event.detail < 2) return;
      event.stopPropagation();
      event.preventDefault();
      onChange({ box: null });
    };
    this.graph.addEventListener("mousedown", handlePress, { capture: true });
    const isPhone = matchMedia("(max-width: 600px)").matches; // There it would hide the rows.
    this.element = createDetails("Plot", !isPhone, createElement("div", { class: "an-row" }, ...labels), figure);
    this.element.className = "an-plot-panel";
    plotlyPromise.then(
      (plotly) => {
        this.plotly = plotly;
        this.draw();
      },
      (error) => (this.caption.textContent = `The plot could not be loaded: ${error}`),
    );
    this.resizeObserver = new ResizeObserver(() => this.draw());
    this.resizeObserver.observe(this.graph);
  }

  close() {
    this.resizeObserver.disconnect();
    this.view = null;
    this.plotly?.purge(this.graph);
  }

  createAxisSelect(key) {
    const options = this.spec.axisNames.map((name) => createElement("option", { value: name }, this.headings.get(name)));
    const onchange = ({ target }) => this.onChange({ [key]: target.value, ...(key !== "color" && { box: null }) });
    return createElement("select", { "aria-label": AXIS_LABELS[key], onchange }, ...options);
  }

  renderState(state) {
    for (const [key, select] of this.selects) select.value = state[key];
    this.state = state;
  }

  renderView(view) {
    this.view = view;
    this.draw();
  }

  draw() {
    if (!this.plotly || !this.view || !this.graph.offsetWidth) return;
    const { state, plot } = this.view;
    const isFirstDraw = !this.points;
    const getColor = ({ numbers }) => (Number.isNaN(Number(numbers[2])) ? -Infinity : Number(numbers[2]));
    this.points = plot.points.toSorted((a, b) => getColor(a) - getColor(b) || 0); // The best are drawn last.
    const [x, y] = [0, 1].map((axis) => this.points.map(({ numbers }) => numbers[axis]));
    const finiteColors = this.points.map(getColor).filter(Number.isFinite);
    const color = this.points.map((point) => Math.min(Math.max(getColor(point), finiteColors[0] ?? 0), finiteColors.at(-1) ?? 0));
    const isSelected = ({ numbers }) => (state.box ?? []).every(([minimum, maximum], axis) => minimum <= numbers[axis] && numbers[axis] <= maximum);
    const opacity = this.points.map((point) => (isSelected(point) ? 0.85 : 0.12));
    const colorScale = this.describeScale(state.color);
    const colorbar = { ...colorScale, title: { ...colorScale.title, side: "right" }, thickness: 10, outlinewidth: 0 };
    const marker = { color, opacity, colorscale: COLOR_SCALE, colorbar, size: x.length > 300 ? 6 : 10, line: { width: 0 } };
    const [xaxis, yaxis] = [state.x, state.y].map((name) => ({ ...this.describeScale(name), gridcolor: GRID_COLOR, zeroline: false, automargin: true }));
    const shapes = state.box ? [{ x0: state.box[0][0], x1: state.box[0][1], y0: state.box[1][0], y1: state.box[1][1], line: { color: "gray", width: 1, dash: "dot" } }] : [];
    const size = { width: this.graph.offsetWidth, height: this.graph.offsetHeight, margin: { t: 10, r: 10, b: 40, l: 50 } };
    const layout = { ...size, xaxis, yaxis, shapes, paper_bgcolor: TRANSPARENT, plot_bgcolor: TRANSPARENT, dragmode: "select", hovermode: "closest" };
    this.plotly.react(this.graph, [{ x, y, marker, mode: "markers", hoverinfo: "none" }], layout, { displayModeBar: false, doubleClick: false });
    this.caption.textContent = this.describePoints(plot, state);
    if (isFirstDraw) this.addListeners();
  }

  describeScale(name) {
    const { kind, unit } = this.formats.get(name);
    const currency = kind === "money" ? `${unit.prefix}${unit.suffix}`.trim() : "";
    const text = escapeForPlotly(`${this.headings.get(name)}${currency && ` (${currency})`}`);
    return { title: { text }, tickformat: { share: "~%", p_value: "~g" }[kind] ?? ",~g" };
  }

  describePoints({ rowCount, finiteCount, points }, { color }) {
    const { rowNoun } = this.spec;
    return [
      `Each dot is one of the ${rowNoun}. Click one, or drag a box with the mouse, to narrow the table. A double click undoes that.`,
      points.length < finiteCount &&
        `The ${formatCount(finiteCount, rowNoun)} are too many to draw: these are the extremes, and the highest in “${this.headings.get(color)}” of each area. A box selects all in it.`,
      finiteCount < rowCount && `Not drawn, for lack of a finite value: ${formatCount(rowCount - finiteCount, rowNoun)}.`,
    ].filter(Boolean).join(" ");
  }

  // A box on axes that the state no longer has would bound the wrong columns.
  selectBox(box) {
    const { x, y } = this.view.state;
    if (x === this.state.x && y === this.state.y) this.onChange({ box });
  }

  addListeners() {
    this.graph.on("plotly_selected", (event) => {
      if (event?.range) this.selectBox([event.range.x, event.range.y].map((range) => range.toSorted((a, b) => a - b)));
    });
    this.graph.on("plotly_click", ({ points: [{ x, y }] }) => this.selectBox([[x, x], [y, y]]));
    this.graph.on("plotly_unhover", () => this.tooltip.hide());
    this.graph.on("plotly_hover", ({ points: [{ pointIndex }], event }) => {
      const { itemsets, numbers } = this.points[pointIndex];
      const names = Object.keys(AXIS_LABELS).map((key) => this.view.state[key]);
      const values = new Set(names.map((name, index) => `${this.headings.get(name)}: ${this.formats.get(name).formatValue(numbers[index])}`));
      const labels = itemsets.flatMap((itemset, index) => [...(index ? [" → "] : []), ...createItemLabels(itemset, this.spec)]);
      const lines = [labels, ...[...values].map((value) => [value])].map((line) => createElement("div", {}, ...line));
      this.tooltip.show(event.clientX, event.clientY + 14, ...lines);
    });
  }
}
