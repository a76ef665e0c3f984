// A finding with its source and stacks, and the view that has each faulty line once.

const placeInWords = ({ file, line }) => (file && line ? `${file}:${line}` : (file ?? ""));

function sourceOf(run, finding) {
  if (!finding.source) return null;
  const { first, lines } = run.sources.get(`${finding.file}:${finding.line}`) ?? {
    first: finding.line,
    lines: [finding.source],
  };
  const row = (text, i) =>
    h(first + i === finding.line ? "mark" : "span", h("i", `${first + i}`), text, "\n");
  return h("pre.source", lines.map(row));
}

function stackOf(title, frames) {
  const row = (frame) =>
    h("li", h("code", frame.function || "?"), " ", h("span.faint", placeInWords(frame) || frame.library));
  return (
    frames.length > 0 &&
    folded(`${title}, ${plural(frames.length, "frame")}`, () => h("ol.stack", frames.map(row)))
  );
}

function findingPlace(finding) {
  const onDevice = finding.device_stack.length > 0 || finding.host_stack.length === 0;
  return h(
    ".place",
    finding.kernel && [h("span.faint", onDevice ? "kernel" : "function"), h("code.strong", finding.kernel)],
    finding.file && h("code", placeInWords(finding)),
    !finding.kernel && !finding.file && h("span.faint", "no kernel or line"),
  );
}

function findingSummary(finding) {
  const noun = finding.kind === "race" ? "hazard" : finding.device_stack.length ? "thread" : "time";
  const ranks =
    finding.ranks.length > 0 && `rank${finding.ranks.length > 1 ? "s" : ""} ${finding.ranks.join(", ")}`;
  const facts = [finding.count > 1 && plural(finding.count, noun), ranks].filter(Boolean);
  return h(
    "p.summary",
    h("span.badge.found", finding.kind),
    h("span", finding.message),
    h("span.faint", facts.join(" · ")),
  );
}

function findingTrail(finding) {
  const verb = finding.device_stack.length ? "Launched" : "Called";
  return [
    finding.caller && h("p", h("span.faint", `${verb} from `), h("code", placeInWords(finding.caller))),
    finding.hint && h("p", h("span.faint", "Hint: "), finding.hint),
    stackOf("Device stack", finding.device_stack),
    stackOf("Host stack", finding.host_stack),
    finding.allocation && stackOf("Allocated at", finding.allocation.made_at),
    finding.allocation && stackOf("Freed at", finding.allocation.freed_at),
  ];
}

function findingCard(run, finding) {
  return h(
    ".finding",
    findingSummary(finding),
    findingPlace(finding),
    sourceOf(run, finding),
    findingTrail(finding),
  );
}

function lineCard(run, findings) {
  const link = (result) =>
    h(
      "li",
      h("button.link", { onclick: () => openResult(run, result) }, result.id),
      " ",
      laneInWords(run, result),
    );
  const part = (finding) =>
    h(
      ".kind",
      findingSummary(finding),
      findingTrail(finding),
      h("h3", `Found in ${plural(finding.results.length, "test")}`),
      paged(finding.results, 8, (results) => h("ul.tests", results.map(link))).element,
    );
  return h("article.card.finding", findingPlace(findings[0]), sourceOf(run, findings[0]), findings.map(part));
}

function findingsByLine(run, matches) {
  const findings = run.findings
    .map((finding) => ({ ...finding, results: finding.results.filter(matches) }))
    .filter((finding) => finding.results.length > 0);
  const tests = (group) => group.reduce((sum, finding) => sum + finding.results.length, 0);
  const groups = grouped(findings, (finding) => `${finding.kernel}\n${placeInWords(finding)}`);
  return [...groups.values()].sort((a, b) => tests(b) - tests(a));
}

function findingsView(run, groups) {
  return h(
    "",
    run.findingsLeftOut > 0 &&
      h("p.remark", `Not shown here: ${plural(run.findingsLeftOut, "more finding")}.`),
    paged(groups, 20, (shown) =>
      h(
        ".cards",
        shown.map((group) => lineCard(run, group)),
      ),
    ).element,
  );
}
