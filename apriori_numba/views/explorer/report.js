// The explorer in an HTML report, which embeds the rows. It computes the same views as query.py.

const MAX_PRINTED_ROWS = 500;

// Reverse `_encode_payload` in report.py.
async function decodePayload(spec, payload) {
  const bytes = Uint8Array.from(atob(payload), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytePlanes = new Uint8Array(await new Response(stream).arrayBuffer());
  const valueCount = bytePlanes.length / 8;
  const values = new Float64Array(bytePlanes.map((_, index) => bytePlanes[(index % 8) * valueCount + (index >> 3)]).buffer);
  let offset = 0;
  const readValues = (length) => values.subarray(offset, (offset += length));
  const readNumericColumn = () => {
    const dictionary = readValues(readValues(1)[0]);
    return readValues(spec.rowCount).map((index) => dictionary[index]);
  };
  const readItemsetColumn = () => Array.from(readValues(spec.rowCount), (length) => [...readValues(length)]);
  const columns = new Map(spec.columns.map(({ name }) => [name, readNumericColumn()]));
  return { columns, itemsetColumns: spec.itemsetColumns.map(readItemsetColumn) };
}

function downsamplePoints(rows, x, y, colors, spec) {
  if (rows.length <= spec.maxPoints) return rows;
  const findBest = (isBetter) => rows.reduce((best, row) => (isBetter(row, best) ? row : best));
  const extremes = [x, y].map((values) => [findBest((a, b) => values[a] < values[b]), findBest((a, b) => values[a] > values[b])]);
  const getBin = (row, values, axis) => {
    const [minimum, maximum] = extremes[axis].map((extreme) => values[extreme]);
    const binCount = spec.gridShape[axis];
    return Math.min(Math.floor(((values[row] - minimum) / (maximum - minimum || 1)) * binCount), binCount - 1);
  };
  const getColor = (row) => (Number.isNaN(colors[row]) ? -Infinity : colors[row]);
  const bestByCell = new Map();
  for (const row of rows) {
    const cell = getBin(row, x, 0) * spec.gridShape[1] + getBin(row, y, 1);
    if (!bestByCell.has(cell) || getColor(row) > getColor(bestByCell.get(cell))) bestByCell.set(cell, row);
  }
  return [...new Set([...bestByCell.values(), ...extremes.flat()])];
}

function compareItemsets(a, b) {
  const mismatch = a.findIndex((item, index) => item !== b[index]);
  return mismatch < 0 || mismatch === b.length ? a.length - b.length : a[mismatch] - b[mismatch];
}

async function openReport(element, spec, payload) {
  const { columns, itemsetColumns } = await decodePayload(spec, payload);
  const numericNames = [...columns.keys()];
  const itemsetNames = spec.itemsetColumns.map(({ name }) => name);

  function filterByBounds(rows, name, [minimum, maximum]) {
    const values = columns.get(name);
    return rows.filter((row) => (minimum === null || values[row] >= minimum) && (maximum === null || values[row] <= maximum));
  }

  function serializeRows(rows, names) {
    return rows.map((row) => ({
      itemsets: itemsetColumns.map((itemsets) => itemsets[row]),
      numbers: names.map((name) => columns.get(name)[row]),
    }));
  }

  function filterRows(state) {
    let rows = Array.from({ length: spec.rowCount }, (_, row) => row);
    for (const [name, bounds] of Object.entries(state.bounds)) rows = filterByBounds(rows, name, bounds);
    for (const [condition, items] of Object.entries(state.items)) {
      const searched = itemsetColumns.filter((_, index) => condition === "has" || condition === `${itemsetNames[index]}_has`);
      rows = rows.filter((row) => items.every((item) => searched.some((itemsets) => itemsets[row].includes(item))));
    }
    return rows;
  }

  // Apply the box selection and the sort order, which affect the table but not the plot.
  function selectTableRows(rows, { box, x, y, sort, ascending }) {
    if (box) rows = filterByBounds(filterByBounds(rows, x, box[0]), y, box[1]);
    if (sort === null) return rows;
    const [sign, values, itemsets] = [ascending ? 1 : -1, columns.get(sort), itemsetColumns[itemsetNames.indexOf(sort)]];
    if (itemsets) return rows.toSorted((a, b) => sign * compareItemsets(itemsets[a], itemsets[b]));
    const isNaN = (row) => Number.isNaN(values[row]);
    return rows.toSorted((a, b) => isNaN(a) - isNaN(b) || sign * (values[a] - values[b]) || 0);
  }

  function computeView(state) {
    const rows = filterRows(state);
    const plottedNames = [state.x, state.y, state.color];
    const [x, y, colors] = plottedNames.map((name) => columns.get(name));
    const finiteRows = rows.filter((row) => Number.isFinite(x[row]) && Number.isFinite(y[row]));
    const points = serializeRows(downsamplePoints(finiteRows, x, y, colors, spec), plottedNames);
    const tableRows = selectTableRows(rows, state);
    const page = Math.max(Math.min(state.page, Math.ceil(tableRows.length / spec.pageSize) - 1), 0);
    return {
      state,
      matchCount: tableRows.length,
      page,
      rows: serializeRows(tableRows.slice(page * spec.pageSize, (page + 1) * spec.pageSize), numericNames),
      plot: { rowCount: rows.length, finiteCount: finiteRows.length, points },
    };
  }

  function formatCsv(state) {
    const quoteField = (text) => `"${text.replaceAll('"', '""')}"`;
    const header = [...itemsetNames, ...numericNames].map((name) => (/^\w+$/.test(name) ? name : quoteField(name)));
    const lines = serializeRows(selectTableRows(filterRows(state), state), numericNames).map(({ itemsets, numbers }) => [
      ...itemsets.map((itemset) => quoteField(`{${itemset.map((item) => spec.csvItems[item]).join(", ")}}`)),
      ...numbers.map((number, index) => (spec.columns[index].format === "level" ? quoteField(spec.levels[number]) : `${number}`.replace("Infinity", "inf").replace("NaN", "nan"))),
    ]);
    return [header, ...lines].map((fields) => `${fields.join(",")}\n`).join("");
  }

  // Print has its own table, with the rows of all pages up to `MAX_PRINTED_ROWS`.
  function preparePrint() {
    const rows = selectTableRows(filterRows(layout.state), layout.state);
    const table = new RowTable(spec, layout.formats, ({ heading }) => heading);
    const limitNotice = `Only the first ${MAX_PRINTED_ROWS} of these ${formatCount(rows.length, spec.rowNoun)} are printed. “Download CSV” gives them all.`;
    const createNotice = () => (rows.length > MAX_PRINTED_ROWS ? [createElement("p", {}, limitNotice)] : []);
    printSection.replaceChildren(...createNotice(), table.element, ...createNotice());
    table.render(serializeRows(rows.slice(0, MAX_PRINTED_ROWS), numericNames), layout.state);
    layout.element.classList.add("an-printing");
  }

  const layout = new Layout(element, spec, {
    loadPlotly: async () => Plotly,
    requestView: (state) => layout.renderView(computeView(state)),
    requestDownload: (state) => layout.saveCsv(formatCsv(state)),
  });
  const printSection = createElement("div", { class: "an-print" });
  layout.element.querySelector(".an-rows").after(printSection);
  addEventListener("beforeprint", preparePrint);
  addEventListener("afterprint", () => {
    printSection.replaceChildren();
    layout.element.classList.remove("an-printing");
  });
  layout.updateState(spec.initialState);
}
