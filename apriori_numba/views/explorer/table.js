// The table of rows. Where its columns do not fit, each row becomes a card of labelled values.

class RowTable {
  // `createHeading` returns the content of a column's header cell.
  constructor(spec, formats, createHeading) {
    Object.assign(this, { spec, formats });
    const createCell = (column, className) => [column.name, createElement("th", { class: className, scope: "col" }, createHeading(column))];
    this.headerCells = new Map([
      ...spec.itemsetColumns.map((column) => createCell(column, "an-set")),
      ...spec.columns.map((column) => createCell(column, "an-number")),
    ]);
    this.body = createElement("tbody");
    this.table = createElement("table", {}, createElement("thead", {}, createElement("tr", {}, ...this.headerCells.values())), this.body);
    this.element = createElement("div", { class: "an-table" }, this.table);
  }

  render(rows, { sort, ascending }) {
    for (const [name, cell] of this.headerCells) cell.setAttribute("aria-sort", sort !== name ? "none" : ascending ? "ascending" : "descending");
    this.body.replaceChildren(...rows.map((row) => this.createRow(row)));
    this.fitWidth();
  }

  createRow({ itemsets, numbers }) {
    const { itemsetColumns, columns } = this.spec;
    const createItemsetCell = (itemset, index) =>
      createElement("td", { class: "an-set", "data-heading": itemsetColumns[index].heading }, ...createItemLabels(itemset, this.spec));
    const createNumberCell = (number, index) => {
      const { name, heading, format } = columns[index];
      const text = this.formats.get(name).formatValue(number);
      return createElement("td", { class: "an-number", "data-heading": heading, title: format === "level" ? text : number }, text);
    };
    return createElement("tr", {}, ...itemsets.map(createItemsetCell), ...numbers.map(createNumberCell));
  }

  fitWidth() {
    this.element.classList.remove("an-cards");
    this.element.classList.toggle("an-cards", this.table.offsetWidth > this.element.clientWidth + 1);
  }
}
