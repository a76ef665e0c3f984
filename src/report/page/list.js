// A list of results beside the one that is chosen: the failures, all the tests, or the slowest.

const LIST_PAGE = 100;

// `chosen` is a job, and `onChoose` is told of each new one. With `longest`, a row has a bar for its time.
function listView(run, results, { chosen, onChoose, longest }) {
  const pane = h(".pane.card");
  const options = new Map();
  let index = Math.max(
    0,
    results.findIndex((result) => result.job === chosen),
  );

  const option = (result) =>
    h(
      `.row.${toneOfResult(result)}`,
      { role: "option", tabindex: -1, "aria-selected": false, onclick: () => pick(result) },
      h(
        ".line",
        h("span.name", { title: result.id }, result.name || result.file),
        h("span.outcome", result.outcome),
      ),
      h(
        ".line",
        h("span.where", result.name && h("span.faint", `${result.file} · `), laneInWords(run, result)),
        result.seconds > 0 && h(longest ? "span.strong" : "span.faint", duration(result.seconds)),
      ),
      longest
        ? h(".bar", { style: { width: percent(result.seconds / longest) } })
        : h(".headline", result.headline),
    );
  const onkeydown = (event) => {
    const next = stepFor(event, index, results.length, ["ArrowUp", "ArrowDown"]);
    if (next !== undefined) pick(results[next]);
  };
  const list = paged(results, LIST_PAGE, (shown) => {
    options.clear();
    for (const result of shown) options.set(result, option(result));
    // Tab stops once in the list, and the arrows do the rest.
    (options.get(results[index]) ?? options.get(shown[0])).tabIndex = 0;
    options.get(results[index])?.setAttribute("aria-selected", true);
    return h("", { role: "listbox", "aria-label": "Results", onkeydown }, [...options.values()]);
  });

  function choose(next) {
    index = next;
    list.reveal(index);
    for (const [result, element] of options) {
      element.tabIndex = result === results[index] ? 0 : -1;
      element.setAttribute("aria-selected", result === results[index]);
    }
    pane.replaceChildren(resultPane(run, results[index]));
    pane.scrollTop = 0;
  }

  function pick(result) {
    choose(results.indexOf(result));
    options.get(result).focus();
    onChoose(result.job);
  }

  choose(index);
  if (index > 0)
    requestAnimationFrame(() => options.get(results[index])?.scrollIntoView({ block: "nearest" }));
  const element = h(".split", h(".list.card", list.element), pane);
  element.addEventListener("step", ({ detail }) => pick(results[index + detail] ?? results[index]));
  return element;
}
