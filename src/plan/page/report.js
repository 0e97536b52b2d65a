// Fills in the page.

const data = JSON.parse(byId("data").textContent);
const { scheduled, unscheduled, operations } = data;
for (const step of [scheduled, unscheduled]) {
  step.events = eventsOf(step.events);
  for (const sample of step.memory) sample[0] /= 1e9;
}
const timeline = new Timeline(byId("timeline"), data);
connect(timeline);

function addFigure(name, value, note, className = "") {
  byId("figures").append(element("div", className, element("span", "quiet", name), element("b", "", value), note));
}

// A heading that starts with > is of numbers, and one that starts with $ of code.
function addTable(title, headings, rows, note) {
  if (rows.length === 0) return;
  const classOf = (column) => ({ ">": "number", $: "code" })[headings[column][0]];
  const head = element("tr", "", ...headings.map((text) => element("th", text[0] === ">" && "number", text.replace(/^[>$]/, ""))));
  const body = rows.map((row) => element("tr", "", ...row.map((cell, column) => element("td", classOf(column), cell))));
  const section = element("section", "", element("h2", "", title), element("table", "", head, ...body));
  if (note) section.append(element("p", "quiet", note));
  byId("tables").append(section);
}

// Its name, which leads to its longest run on the timeline.
function linkTo(index) {
  const { name, op_name, place } = operations[index];
  const button = element("button", "link", op_name || name);
  button.title = `${name} ${place}`;
  button.onclick = () => {
    const runs = scheduled.events.filter((event) => event.operation === index);
    if (runs.length > 0) timeline.fit(runs.reduce((a, b) => (b.end - b.start > a.end - a.start ? b : a)));
    timeline.canvas.scrollIntoView({ block: "center" });
  };
  return button;
}

function longestOnCriticalPath() {
  const seconds = new Map();
  for (const { operation, kind, critical, start, end } of scheduled.events) {
    if (!critical || kind > TRANSFER) continue;
    seconds.set(operation, (seconds.get(operation) ?? 0) + (kind === KERNEL ? end - start : operations[operation].seconds));
  }
  return [...seconds].sort((a, b) => b[1] - a[1]).slice(0, 10);
}

document.title = `${data.module} on ${data.cluster}`;
byId("title").textContent = document.title;
byId("setting").textContent = `${counted(data.devices, "device")} on ${counted(data.hosts, "host")}. ${data.flags}`;
byId("caveat").textContent = data.caveat;

const fits = scheduled.peak_bytes <= data.capacity_bytes;
addFigure("Predicted step", duration(scheduled.step_seconds), `${duration(unscheduled.step_seconds)} unscheduled`);
addFigure("Lower bound", duration(scheduled.lower_bound_seconds), `${percent(scheduled.lower_bound_seconds, scheduled.step_seconds)} of the step`);
addFigure("Compute", duration(scheduled.compute_seconds), `${percent(data.flop_utilisation)} of peak FLOPs`);
addFigure("Communication", duration(scheduled.communication_seconds), `busiest link ${duration(scheduled.busiest_link_seconds)}`);
addFigure("Exposed", duration(scheduled.exposed_seconds), `${percent(scheduled.exposed_seconds, scheduled.step_seconds)} of the step`);
addFigure("Peak memory", size(scheduled.peak_bytes), `${fits ? "fits in" : "does not fit in"} ${size(data.capacity_bytes)}`, fits ? "" : "bad");

addTable("Advice", ["Finding", "$Flags"], data.advice.map(({ text, flags }) => [text, flags.replaceAll(" ", "\n")]));
if (data.search) {
  const { step_seconds, settings_tried, gains } = data.search;
  const summary = `The best of ${counted(settings_tried, "setting")} takes ${duration(step_seconds)}.`;
  const rows = gains.map(({ flag, variable, seconds, bytes }) => [flag, variable, duration(seconds), size(bytes)]);
  addTable("Search", ["$Flag", "Goes in", ">Time saved", ">Memory saved"],
    rows.length > 0 ? rows : [["No flag shortens the step.", "", "", ""]], summary);
}
addTable("What if", ["$Change", ">Step", ">Speed-up", ">Exposed", ">Peak memory", ">Fits"],
  data.what_ifs.map((other) => [other.change, duration(other.step_seconds), `${(scheduled.step_seconds / other.step_seconds || 1).toFixed(2)}×`,
    duration(other.exposed_seconds), size(other.peak_bytes), other.fits ? "yes" : "no"]));
addTable("Predicted and measured", ["Part", ">Predicted", ">Measured"],
  data.measured.map(({ name, predicted, measured }) => [name, duration(predicted), duration(measured)]));
addTable("Most exposed collectives", ["Source", "Collective", "Link", ">Size", ">Runs", ">In flight", ">Exposed"],
  scheduled.collectives.filter((it) => it.exposed_seconds > 0).map(({ operation, in_flight_seconds, exposed_seconds }) => {
    const { opcode, link, bytes, runs } = operations[operation];
    return [linkTo(operation), opcode, link, size(bytes), runs, duration(in_flight_seconds), duration(exposed_seconds)];
  }));
addTable(`Critical path: ${duration(scheduled.critical_path_seconds)}`, ["Source", "Operation", ">Time on the path"],
  longestOnCriticalPath().map(([index, seconds]) => [linkTo(index), operations[index].opcode, duration(seconds)]),
  "The longest chain of dependencies, which no schedule can shorten. Only the trips on the timeline are counted.");
addTable("Largest buffers at the peak", ["Source", "$Shape", ">Size"],
  scheduled.live_at_peak.map(([index, bytes]) => [linkTo(index), operations[index].shape, size(bytes)]));
const priced = data.sources.reduce((sum, { seconds }) => sum + seconds, 0);
addTable("Where the prices came from", ["Source", ">Time", ">Share"],
  data.sources.map(({ source, seconds }) => [source, duration(seconds), percent(seconds, priced)]));
addTable("Custom calls of unknown cost", ["$Target", ">Runs", ">Charged"],
  data.unknown_calls.map(({ target, runs, seconds }) => [target, runs, duration(seconds)]),
  "They are charged for their memory traffic alone.");
addTable("Loops of unknown length", ["Loop", ">Trips assumed"], data.unknown_loops.map(({ name, trips }) => [name, trips]));
