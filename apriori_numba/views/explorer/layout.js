// The explorer: its state, and the arrangement of the search, the bounds, the plot and the table.

const STALE_NOTICE = "Out of date: these rows do not follow the filters yet. Waiting for Python. If the kernel was stopped or restarted, run the cell again.";

// Compare JSON values. The order of an object's keys is ignored.
function isEqual(a, b) {
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return a === b;
  return Object.keys(a).length === Object.keys(b).length && Object.keys(a).every((key) => isEqual(a[key], b[key]));
}

class Layout {
  // `backend.requestView` receives each new state, and responds by calling `renderView`.
  // `backend.requestDownload` responds by calling `saveCsv`.
  constructor(element, spec, backend) {
    Object.assign(this, { spec, backend, tooltip: new Tooltip() });
    this.formats = new Map(spec.columns.map((column) => [column.name, new ColumnFormat(column, spec)]));
    this.headings = new Map(spec.columns.map(({ name, heading }) => [name, heading]));
    this.search = new ItemSearch(spec, (side, item) => this.setItems(side, [...new Set([...(this.state.items[side] ?? []), item])]));
    this.boundControls = new Map(spec.columns.filter(({ varies }) => varies).map((column) => [column.name, this.createBoundControl(column)]));
    this.table = new RowTable(spec, this.formats, (column) => this.createHeading(column));
    this.plot = spec.axisNames.length > 1 ? new ScatterPlot(spec, this.formats, this.tooltip, backend.loadPlotly(), (changes) => this.updateState(changes)) : null;
    this.status = createElement("strong", { role: "status", class: "an-result" });
    this.chips = createElement("span", { class: "an-chips" });
    this.staleNotice = createElement("p", { class: "an-stale-notice" });
    this.emptyNotice = createElement("p", { hidden: "" }, `No ${spec.rowNoun} pass all the filters. Remove one of them above.`);
    const boundsPanel = createElement("div", { class: "an-bounds" }, ...[...this.boundControls.values()].map((control) => control.element));
    this.element = createElement(
      "div",
      { class: "an-explorer tex2jax_ignore mathjax_ignore" },
      createElement("div", { class: "an-controls" }, this.search.element, ...(this.boundControls.size ? [createDetails("Filter by the numbers", false, boundsPanel)] : [])),
      createElement("div", { class: "an-row an-summary" }, this.status, this.chips, createElement("button", { class: "an-reset", onclick: () => this.reset() }, "Reset")),
      ...(this.plot ? [this.plot.element] : []),
      createElement("div", { class: "an-rows" }, this.staleNotice, createElement("div", { class: "an-result" }, this.table.element, this.emptyNotice), this.createToolbar()),
      this.createSteps(),
      this.createGlossary(),
      this.tooltip.element,
    );
    element.append(this.element);
    // The search row has the width of the table, and its size does not depend on the table's layout.
    this.resizeObserver = new ResizeObserver(() => this.table.fitWidth());
    this.resizeObserver.observe(this.search.element);
  }

  close() {
    this.resizeObserver.disconnect();
    this.plot?.close();
  }

  updateState(changes) {
    this.renderState({ ...this.state, page: 0, ...changes });
    this.backend.requestView(this.state);
  }

  reset() {
    this.updateState(this.spec.initialState);
    for (const control of [this.search, ...this.boundControls.values()]) control.reset();
  }

  setItems(side, items) {
    this.updateState({ items: { ...this.state.items, [side]: items } });
  }

  setBounds(name, bounds) {
    const others = Object.entries(this.state.bounds).filter(([other]) => other !== name);
    this.updateState({ bounds: Object.fromEntries(bounds.some((bound) => bound !== null) ? [...others, [name, bounds]] : others) });
  }

  createBoundControl(column) {
    const Control = column.format === "level" ? LevelBounds : NumberBounds;
    return new Control(column, this.formats.get(column.name), (bounds) => this.setBounds(column.name, bounds));
  }

  // A heading explains its column on hover and on focus, and sorts by it unless it never varies.
  createHeading(column) {
    const { name, heading, description, format, varies = true } = column;
    const showDescription = ({ currentTarget }) => {
      const { left, bottom } = currentTarget.getBoundingClientRect();
      this.tooltip.show(left, bottom + 4, createElement("code", {}, name), ` ${description}`);
    };
    const hideDescription = () => this.tooltip.hide();
    const attributes = {
      class: "an-heading",
      "aria-description": description,
      onmouseenter: showDescription,
      onfocus: showDescription,
      onmouseleave: hideDescription,
      onblur: hideDescription,
      onkeydown: ({ key }) => key === "Escape" && hideDescription(),
    };
    const startsAscending = format === undefined || format === "p_value"; // Itemsets have no format.
    const onclick = () => {
      hideDescription();
      this.updateState({ sort: name, ascending: this.state.sort === name ? !this.state.ascending : startsAscending });
    };
    return varies ? createElement("button", { ...attributes, onclick }, heading) : createElement("span", { ...attributes, tabindex: 0 }, heading);
  }

  createToolbar() {
    const turnPage = (step) => this.updateState({ page: this.view.page + step });
    this.previousButton = createElement("button", { onclick: () => turnPage(-1) }, "Previous");
    this.nextButton = createElement("button", { onclick: () => turnPage(1) }, "Next");
    this.pageLabel = createElement("span", { class: "an-page an-result" });
    this.downloadNotice = createElement("span", { class: "an-caption", hidden: "" }, "Waiting for Python.");
    const onclick = () => {
      this.downloadNotice.hidden = false;
      this.backend.requestDownload(this.state);
    };
    const pages = createElement("span", { class: "an-pages" }, this.previousButton, this.pageLabel, this.nextButton);
    return createElement("div", { class: "an-row" }, createElement("button", { onclick }, "Download CSV"), this.downloadNotice, pages);
  }

  createSteps() {
    const { steps, dataDescription, rowNoun, isReport } = this.spec;
    const list = createElement("ol", {}, ...steps.map((step) => createElement("li", {}, step)));
    return createDetails(`How these ${rowNoun} were chosen`, isReport, createElement("p", {}, dataDescription), list);
  }

  createGlossary() {
    const { columns, isReport } = this.spec;
    const createEntry = ({ name, heading, description }) => [
      createElement("dt", {}, heading),
      createElement("dd", {}, description, ...(isReport ? [" ", createElement("code", {}, name)] : [])),
    ];
    return createDetails("What the numbers mean", isReport, createElement("dl", {}, ...columns.flatMap(createEntry)));
  }

  // Return the text of each active filter, and a function that removes it.
  listFilters() {
    const { items, bounds, box, x, y } = this.state;
    const itemFilters = Object.entries(items).flatMap(([side, indices]) =>
      indices.map((item) => [
        `${this.spec.items[item]}${side === "has" ? "" : ` ${SIDE_LABELS[side]}`}`,
        () => this.setItems(side, indices.filter((other) => other !== item)),
      ]),
    );
    const boundFilters = Object.keys(bounds).map((name) => [
      `${this.headings.get(name)} ${this.boundControls.get(name)?.describeBounds() ?? "is bounded"}`,
      () => this.setBounds(name, [null, null]),
    ]);
    const describeRange = (name, axis) => `${this.headings.get(name)} ${[...new Set(box[axis].map((value) => this.formats.get(name).formatValue(value)))].join(" to ")}`;
    const boxFilters = box ? [[`Selected in the plot: ${[x, y].map(describeRange).join("; ")}`, () => this.updateState({ box: null })]] : [];
    return [...itemFilters, ...boundFilters, ...boxFilters];
  }

  renderState(state) {
    this.state = state;
    for (const [name, control] of this.boundControls) control.render(Object.hasOwn(state.bounds, name) ? state.bounds[name] : [null, null]);
    this.plot?.renderState(state);
    const createChip = ([text, onclick]) => createElement("button", { class: "an-chip", "aria-label": `Remove the filter: ${text}`, onclick }, createElement("bdi", {}, text));
    const filters = this.listFilters();
    const texts = filters.map(([text]) => text);
    // A press on a chip commits a focused input, and the click is lost if that replaces the chip.
    if (!isEqual(texts, this.chipTexts)) this.chips.replaceChildren(...filters.map(createChip));
    this.chipTexts = texts;
    this.markStaleness();
  }

  renderView(view) {
    const { matchCount, page, rows, state } = (this.view = view);
    const { pageSize, rowCount, rowNoun } = this.spec;
    const pageCount = Math.max(Math.ceil(matchCount / pageSize), 1);
    this.status.textContent = `${formatDecimals(matchCount, 0)} of ${formatCount(rowCount, rowNoun)}`;
    this.pageLabel.textContent = `page ${formatDecimals(page + 1, 0)} of ${formatDecimals(pageCount, 0)}`;
    [this.previousButton.disabled, this.nextButton.disabled] = [page === 0, page + 1 === pageCount];
    this.emptyNotice.hidden = matchCount > 0 || rowCount === 0;
    this.table.render(rows, state);
    this.markStaleness();
    this.plot?.renderView(view);
  }

  markStaleness() {
    const isStale = !isEqual(this.view?.state, this.state);
    this.element.setAttribute("aria-busy", isStale);
    this.staleNotice.textContent = isStale ? STALE_NOTICE : "";
  }

  saveCsv(content) {
    this.downloadNotice.hidden = true;
    // The byte order mark makes spreadsheets read the file as UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", content], { type: "text/csv" }));
    createElement("a", { href, download: `${this.spec.rowNoun}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}
