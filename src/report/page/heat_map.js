// Finds the maps that compare/src/report.cpp writes into a message, and draws them.

const MAP_TITLE =
  /map of axis (?:(\d+) down and axis )?(\d+) across, in cells of (?:(\d+) x )?(\d+) \(# all, \+ some\):/;
// pytest starts each line of an exception with an E.
const MAP_ROW = /^E?\s+(?:\d+ )?([.+#]+)$/;
const MOST_MAPS = 8;

// Each has `first` and `end`: the lines of the text that it takes up.
function mapsIn(lines) {
  const maps = [];
  for (let first = 0; first < lines.length && maps.length < MOST_MAPS; ++first) {
    const title = MAP_TITLE.exec(lines[first]);
    if (!title) continue;
    const rows = [];
    for (let row; (row = MAP_ROW.exec(lines[first + 1 + rows.length] ?? "")); ) rows.push(row[1]);
    if (rows.length === 0) continue;
    const [, down, across, height = 1, width] = title;
    maps.push({ first, end: first + 1 + rows.length, rows, down, across, height: +height, width: +width });
  }
  return maps;
}

function heatMap({ rows, down, across, height, width }) {
  const columns = rows[0].length;
  const size = columns > 32 ? 12 : 20;
  const left = down === undefined ? 4 : 12 + 7 * String(rows.length * height).length;
  const top = 18;
  const range = (cell, extent) => (extent > 1 ? `${cell * extent}–${(cell + 1) * extent - 1}` : `${cell}`);
  const shares = { ".": "none", "+": "some", "#": "all" };
  const cell = (mark, row, column) => {
    const where = (down === undefined ? "" : `${range(row, height)}, `) + range(column, width);
    const box = { x: left + column * size, y: top + row * size, width: size - 1, height: size - 1, rx: 2 };
    return svg(
      "rect",
      { ...box, class: shares[mark] },
      svg("title", {}, `[${where}]: ${shares[mark]} differ`),
    );
  };
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, String(text));
  const every = columns > 32 ? 8 : 4;
  const labels = [
    [...rows[0]].map((_, i) => i % every === 0 && label(i * width, left + i * size, top - 6, "start")),
    down !== undefined &&
      rows.map(
        (_, i) =>
          (size > 12 || i % 2 === 0) && label(i * height, left - 6, top + (i + 0.5) * size + 3, "end"),
      ),
  ];
  const caption =
    down === undefined
      ? `axis ${across}, in cells of ${width}`
      : `axis ${down} down, axis ${across} across, in cells of ${height} × ${width}`;
  const [wide, high] = [left + columns * size + 24, top + rows.length * size];
  const picture = svg(
    "svg",
    {
      viewBox: `0 0 ${wide} ${high}`,
      width: wide,
      role: "img",
      "aria-label": `Map of the mismatches: ${caption}`,
    },
    rows.map((row, i) => [...row].map((mark, j) => cell(mark, i, j))),
    labels,
  );
  const keys = Object.values(shares).map((share) => h("span", h(`i.key.${share}`), `${share} differ`));
  return h("figure.map", picture, h("figcaption.legend", keys, h("span", caption)));
}
