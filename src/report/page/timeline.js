// What each GPU, and each slot on it, spent the run on.

// In order of precedence: a GPU counts as working while any of its slots is.
const ACTIVITIES = { working: "work", starting: "start-up", ending: "shut-down", idle: "idle" };
const MOST_MARKS = 200; // for each GPU
const ZOOMS = [1, 4, 16, 64];

// Stretches that do not overlap and cover 0 to `end`.
function combined(spans, end) {
  const changes = spans.flatMap(({ activity, from, to }) => [
    [from, activity, 1],
    [to, activity, -1],
  ]);
  changes.sort((a, b) => a[0] - b[0]).push([end, "idle", 0]);
  const names = Object.keys(ACTIVITIES);
  const active = Object.fromEntries(names.map((name) => [name, 0]));
  const stretches = [];
  let from = 0;
  for (const [to, changed, step] of changes) {
    const activity = names.find((name) => active[name] > 0) ?? "idle";
    if (stretches.at(-1)?.activity === activity) stretches.at(-1).to = to;
    else if (to > from) stretches.push({ activity, from, to });
    from = to;
    active[changed] += step;
  }
  return stretches;
}

// Slots that never live at once share a track.
function tracksOf(spans) {
  const tracks = [];
  for (const own of [...grouped(spans, (span) => span.slot).values()].sort((a, b) => a[0].from - b[0].from)) {
    const free = tracks.find((track) => track.at(-1).to <= own[0].from);
    if (free) for (const span of own) free.push(span);
    else tracks.push(own);
  }
  return tracks;
}

// One path for each activity, however many spans there are.
function strip(run, spans, end, kind) {
  const x = (seconds) => ((1000 * seconds) / end).toFixed(4);
  const paths = [...grouped(spans, (span) => span.activity)].map(([activity, own]) =>
    svg("path", {
      class: activity,
      d: own.map(({ from, to }) => `M${x(from)} 0H${x(to)}V1H${x(from)}Z`).join(""),
    }),
  );
  const onpointermove = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    currentTarget.title = momentInWords(run, spans, (end * (clientX - box.left)) / box.width);
  };
  const picture = svg(
    "svg",
    { viewBox: "0 0 1000 1", preserveAspectRatio: "none", "aria-hidden": true },
    paths,
  );
  return h(`.strip.${kind}`, { onpointermove }, picture);
}

function momentInWords(run, spans, at) {
  const span = spans.find(({ from, to }) => from <= at && at < to);
  if (!span) return "";
  const test = run.results.find((r) => r.slot === span.slot && r.at <= at && at < r.at + r.seconds);
  const lines = [
    `${ACTIVITIES[span.activity]} for ${duration(span.to - span.from)}, from ${duration(span.from)}`,
    span.lane &&
      [`slot ${span.slot}`, span.lane.suite, span.lane.target, span.lane.tool].filter(Boolean).join(" · "),
    test?.id,
  ];
  return lines.filter(Boolean).join("\n");
}

function axisOf(end, zoom) {
  const least = end / (8 * zoom);
  const steps = [
    0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800,
  ];
  const step = steps.find((seconds) => seconds >= least) ?? 3600 * Math.ceil(least / 3600);
  const tick = (_, i) =>
    h("span", { style: { left: percent((i * step) / end) } }, i ? duration(i * step) : "0");
  return h(".axis", Array.from({ length: Math.ceil(end / step - 0.4) }, tick));
}

function deviceTimeline(run, { title, about, spans }, end, failures) {
  const whole = combined(spans, end);
  const share = (activity) =>
    whole.reduce((sum, span) => sum + (span.activity === activity ? span.to - span.from : 0), 0) / end;
  const slots = new Set(spans.map((span) => span.slot));
  const marked = failures.filter((result) => slots.has(result.slot)).slice(0, MOST_MARKS);
  const mark = (result) => {
    const label = `${result.id}: ${result.outcome}`;
    const style = { left: percent(Math.min(1, result.at / end)), width: percent(result.seconds / end) };
    const onclick = () => openResult(run, result);
    return h(`button.mark.${toneOfResult(result)}`, { style, title: label, "aria-label": label, onclick });
  };
  const track = (own) => {
    const here = new Set(own.map((span) => span.slot));
    return h(
      ".track",
      strip(run, own, end, "slot"),
      marked.filter((result) => here.has(result.slot)).map(mark),
    );
  };
  const shares = Object.entries(ACTIVITIES).map(([activity, words]) =>
    h("span", h(`i.key.${activity}`), `${words} ${Math.round(100 * share(activity))}%`),
  );
  return h(
    "section.device",
    h(".legend", h("h2", title), h("span.about", about), shares),
    strip(run, whole, end, "whole"),
    tracksOf(spans).map(track),
  );
}

function timelineView(run, failures) {
  const end = run.spans.reduce((latest, span) => Math.max(latest, span.to), 0);
  if (end === 0) return emptyView("This run's journal does not say what its workers spent their time on.");
  const rows = run.devices.map((device) => ({
    title: deviceLabel(device),
    about: `${device.name} · ${device.arch}`,
    spans: run.spans.filter((span) => span.devices.includes(device.id)),
  }));
  const onCpu = run.spans.filter((span) => span.devices.length === 0);
  if (onCpu.length) rows.push({ title: "CPU", about: "workers without a GPU", spans: onCpu });

  const axis = h("", axisOf(end, 1));
  const chart = h(
    ".chart",
    axis,
    rows.map((row) => deviceTimeline(run, row, end, failures)),
  );
  const onchange = ({ target }) => {
    chart.style.width = percent(target.value);
    axis.replaceChildren(axisOf(end, Number(target.value)));
  };
  const zoom = h(
    "select",
    { onchange, "aria-label": "Zoom" },
    ZOOMS.map((z) => h("option", { value: z }, `Zoom ${z}×`)),
  );
  const help =
    "A thick bar is a device, and each thin one a slot for a worker on it. A mark is where a test first failed.";
  return h(
    ".card.timeline",
    h(".legend", h("span.about", help), zoom),
    run.reason && h("p.remark", "If the runner was killed, the last stretches of each slot are missing."),
    h(".scroll", { tabindex: 0, role: "group", "aria-label": "Timeline" }, chart),
  );
}
