// All that is known of one result. `details` is the result as the JSON report has it, where the page holds that.

const PURPOSES = {
  zeroed: "with zeros in fresh memory",
  "under-guard": "under guard",
  "under-memcheck": "under memcheck",
  "under-initcheck": "under initcheck",
  alone: "alone, in a clean worker",
  fresh: "alone, in a worker that was not forked",
  forked: "alone, in a forked worker",
  "in-order": "after the tests before it in its file",
  traced: "alone, with host backtraces",
  exclusive: "with its devices to itself",
  pooled: "alone, with the memory pools on",
  plain: "alone, without the tool",
  replay: "after the same tests as at first",
  elsewhere: "in another worker, after other tests",
};

const outcomeBadge = (outcome, tone = toneOf(outcome)) => h(`span.badge.${tone}`, outcome);
const textBlock = (text) => h("pre.text", { tabindex: 0 }, text.trimEnd());

function laneInWords(run, { lane }) {
  return h("span.faint", [run.hasSuites && lane.suite, lane.place, lane.tool].filter(Boolean).join(" · "));
}

function commandBox(command) {
  const code = h("code", command);
  const copy = async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    }
  };
  const button = h("button", { onclick: copy, "aria-live": "polite" }, "Copy");
  return h(".command", code, button);
}

// pytest marks the line that failed with a > and the exception with an E.
function messageBlock(lines) {
  const classOf = (line) =>
    /^E(\s|$)/.test(line) ? "span.raised" : line.startsWith("> ") ? "span.strong" : "";
  const parts = lines.map((line) => (classOf(line) ? h(classOf(line), `${line}\n`) : `${line}\n`));
  return h("pre.text", { tabindex: 0 }, parts);
}

function messageSections(result, { message, output, findings }) {
  let lines = message.trimEnd().split("\n");
  // The first line only sums up the findings, unless they are a suite's.
  if (result.outcome === "findings" && findings.length && result.id !== result.lane.suite)
    lines = lines.slice(1);
  const own = mapsIn(lines);
  const maps = own.length ? own : mapsIn(output.split("\n"));
  const rest = lines.filter((_, i) => !own.some(({ first, end }) => i >= first && i < end));
  return [
    maps.length > 0 && section("Where the tensors differ", maps.map(heatMap)),
    rest.some(Boolean) && section("Message", messageBlock(rest)),
  ];
}

function attemptsSection(run, attempts) {
  const how = ({ purpose, position }) =>
    PURPOSES[purpose] ??
    (position ? `after ${plural(position, "test")} in its worker` : "first in its worker");
  const rows = (attempt, i) => [
    h(
      "tr",
      h("td.faint", `${i + 1}`),
      h("td", outcomeBadge(attempt.outcome)),
      h("td", how(attempt)),
      h("td", devicesInWords(run, attempt.devices) || "CPU"),
      h("td", attempt.at > 0 && duration(attempt.at)),
      h("td", duration(attempt.seconds)),
    ),
    (attempt.message || attempt.output) &&
      h(
        "tr.more",
        h("td"),
        h(
          "td",
          { colspan: 5 },
          attempt.message && folded("Its message", () => textBlock(attempt.message)),
          attempt.output && folded("Its output", () => textBlock(attempt.output)),
        ),
      ),
  ];
  return section("Attempts", table(["", "Outcome", "How", "On", "Began at", "Took"], attempts.map(rows)));
}

function ranksSection(run, ranks) {
  const row = ({ rank, outcome, host, devices, message }) =>
    h(
      "tr",
      h("td", `${rank}`),
      h("td", outcomeBadge(outcome)),
      h("td", host),
      h("td", devicesInWords(run, devices ?? [])),
      h("td.wraps", message?.split("\n")[0]),
    );
  const draw = (shown) => table(["Rank", "Outcome", "Host", "On", "Message"], shown.map(row));
  return section("Ranks", paged(ranks, 16, draw).element);
}

function culpritsSection(run, result, ids) {
  const item = (id) => {
    const culprit = run.results.find((other) => other.lane === result.lane && other.id === id);
    return h(
      "li",
      culprit ? h("button.link", { onclick: () => openResult(run, culprit) }, id) : h("code", id),
    );
  };
  return section("Fails after", paged(ids, 16, (shown) => h("ul.tests", shown.map(item))).element);
}

function detailSections(run, result, details) {
  const { findings, more_findings: more, ranks, culprits, output, attempts } = details;
  return [
    culprits?.length > 0 && culpritsSection(run, result, culprits),
    findings.length > 0 &&
      section(
        "Findings",
        findings.map((finding) => findingCard(run, finding)),
        more > 0 && h("p.faint", `Not shown here: ${plural(more, "more finding")}.`),
      ),
    ranks?.length > 0 && ranksSection(run, ranks),
    messageSections(result, details),
    output.trim() && section("Output", textBlock(output)),
    attempts.length > 0 && attemptsSection(run, attempts),
  ];
}

function resultPane(run, result) {
  const { details, lane } = result;
  const tags = [lane.suite, lane.place, lane.tool, devicesInWords(run, result.devices)];
  if (result.seconds > 0) tags.push(duration(result.seconds));
  const caveats = [
    details?.repeats && `failed ${count(details.repeats.failures)} of ${plural(details.repeats.runs, "run")}`,
    details?.confirmed === false && "unconfirmed: never seen alone in a worker",
    details?.advisory && result.fails && "advisory",
    details?.tolerated && "tolerated by --retries",
    result.fails && !result.blocks && "does not fail the run",
  ];
  return h(
    "article.result",
    h("h2", result.id),
    h(
      "p.tags",
      outcomeBadge(result.outcome, toneOfResult(result)),
      tags.map((tag) => tag && h("span.tag", tag)),
      caveats.map((caveat) => caveat && h("span.tag.doubtful", caveat)),
    ),
    result.command && commandBox(result.command),
    details
      ? detailSections(run, result, details)
      : result.headline && section("Message", textBlock(result.headline)),
    !details &&
      result.fails &&
      h("p.remark", "The page had no room for more. The command above shows all of it."),
  );
}

function openResult(run, result) {
  const dialog = byId("dialog");
  const close = h("button.close", { onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(close, resultPane(run, result));
  if (!dialog.open) dialog.showModal();
  close.focus();
}
