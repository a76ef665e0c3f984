// Each test in a row, with a column for each architecture and tool.

const SIGNS = { good: "✓", idle: "–", doubtful: "!", found: "◆", bad: "✕" };

// The tests of which a result matches, those with the most failures first.
function matrixRows(run, matches) {
  run.tests ??= [...grouped(run.results, (result) => result.lane.suite).values()]
    .flatMap((results) => [...grouped(results, (result) => result.id).values()])
    .map((results) => ({ results, failures: results.filter((result) => result.fails).length }))
    .sort((a, b) => b.failures - a.failures);
  return run.tests.filter((test) => test.results.some(matches));
}

function matrixView(run, tests, matches) {
  const inOrder = (a, b) => a.localeCompare(b, "en", { numeric: true });
  const places = [...grouped(run.lanes, (lane) => lane.place)]
    .filter(([place]) => place !== undefined)
    .sort(([a], [b]) => inOrder(a, b))
    .map(([place, lanes]) => ({
      place,
      tools: [...new Set(lanes.map((lane) => lane.tool ?? ""))].sort(inOrder),
    }));
  const columns = places.flatMap(({ place, tools }) =>
    tools.map((tool, i) => ({ place, tool, starts: i === 0 })),
  );

  const button = (result) => {
    const tone = toneOfResult(result);
    const label = `${result.id}, ${result.lane.place}, ${result.lane.tool ?? "no tool"}: ${result.outcome}`;
    return h(
      `button.cell.${tone}${matches(result) ? "" : ".dimmed"}`,
      { tabindex: -1, title: label, "aria-label": label, onclick: () => openResult(run, result) },
      tone === "good" ? SIGNS.good : `${SIGNS[tone]} ${result.outcome}`,
    );
  };
  const row = ({ results }) =>
    h(
      "tr",
      h(
        "th",
        { scope: "row" },
        h("code", results[0].id),
        run.hasSuites && h("span.faint", ` ${results[0].lane.suite}`),
      ),
      columns.map(({ place, tool, starts }) =>
        h(
          starts ? "td.starts" : "td",
          results.filter(({ lane }) => lane.place === place && (lane.tool ?? "") === tool).map(button),
        ),
      ),
    );
  const draw = (shown) => {
    const head = h(
      "thead",
      h(
        "tr",
        h("td"),
        places.map(({ place, tools }) => h("th.starts.strong", { colspan: tools.length }, place)),
      ),
      h(
        "tr",
        h("th", "Test"),
        columns.map(({ tool, starts }) => h(starts ? "th.starts" : "th", tool || "no tool")),
      ),
    );
    const body = h("tbody", { onkeydown: moveInMatrix }, shown.map(row));
    body.querySelector("button").tabIndex = 0;
    return h(".scroll", h("table.matrix", head, body));
  };
  return h(".card", paged(tests, LIST_PAGE, draw).element);
}

// Tab stops at one cell, and the arrows go to the next that is not empty.
function moveInMatrix(event) {
  const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!move) return;
  event.preventDefault();
  const { rows } = event.currentTarget;
  const from = event.target.closest("td");
  const row = from.parentElement.sectionRowIndex;
  for (let n = 1, cell; (cell = rows[row + n * move[0]]?.cells[from.cellIndex + n * move[1]]); ++n) {
    // A row that has nothing in this column is another suite's, and must be reachable too.
    const button =
      cell.querySelector("button") ?? (move[0] ? cell.parentElement.querySelector("button") : null);
    if (!button) continue;
    for (const stop of event.currentTarget.querySelectorAll('[tabindex="0"]')) stop.tabIndex = -1;
    button.tabIndex = 0;
    button.focus();
    return;
  }
}
