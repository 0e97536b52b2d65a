// Both orders of a step on one zoomable axis. Times are in seconds.

const [KERNEL, TRANSFER, WAIT, CONTROL, ELIDED] = [0, 1, 2, 3, 4];
const GUTTER = 92, AXIS = 22, HEADING = 24, MEMORY = 54, GAP = 3;
const MOST_LINK_ROWS = 4;

// The page's data has five numbers for each event, and starts as differences, in nanoseconds.
function eventsOf(numbers) {
  const events = [];
  for (let i = 0, start = 0; i < numbers.length; i += 5) {
    start += numbers[i + 2];
    const [operation, kind, , length, critical] = numbers.slice(i, i + 5);
    events.push({ operation, kind, start: start / 1e9, end: (start + length) / 1e9, critical });
  }
  return events;
}

// Each goes to the first row that is free. Where there is none, the last row shows the part that sticks out.
function stack(events, mostRows) {
  const rows = [];
  for (const event of events) {
    let row = rows.find((other) => other.at(-1).end <= event.start + 2e-9);
    if (!row && rows.length < mostRows) rows.push((row = []));
    if (row) row.push(event);
    else if (event.end > rows.at(-1).at(-1).end) rows.at(-1).push(event);
  }
  return rows;
}

function firstAfter(items, time, timeOf) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(items[middle]) > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

class Timeline {
  constructor(canvas, data) {
    Object.assign(this, { canvas, data, rows: [], height: AXIS, criticalOnly: false, matches: null });
    this.addStep("Before scheduling", data.unscheduled);
    this.addStep("After scheduling", data.scheduled);
    this.whole = Math.max(data.unscheduled.step_seconds, data.scheduled.step_seconds, 1e-9);
    this.tallest = Math.max(data.unscheduled.peak_bytes, data.scheduled.peak_bytes, 1);
    if (data.capacity_bytes < 1.5 * this.tallest) this.tallest = Math.max(this.tallest, data.capacity_bytes);
    canvas.style.height = `${this.height}px`;
    this.show(0, this.whole);
  }

  addRow(row) {
    this.rows.push({ ...row, top: this.height });
    this.height += row.height + GAP;
  }

  addStep(title, step) {
    const addLane = (label, test, mostRows, height) =>
      stack(step.events.filter(test), mostRows).forEach((events, i) =>
        this.addRow({ label: i === 0 ? label : "", events, height }));
    const isOn = (link) => (event) => event.kind === TRANSFER && this.data.operations[event.operation].link === link;
    this.addRow({ title: `${title}: ${duration(step.step_seconds)}`, height: HEADING });
    addLane("Loops", (event) => event.kind === CONTROL, 3, 14);
    addLane("Device", (event) => event.kind === KERNEL || event.kind === WAIT || event.kind === ELIDED, 1, 28);
    addLane("In-host", isOn("in-host"), MOST_LINK_ROWS, 14);
    addLane("Cross-host", isOn("cross-host"), MOST_LINK_ROWS, 14);
    this.addRow({ label: "Memory", step, height: MEMORY });
  }

  get width() { return Math.max(this.canvas.clientWidth - GUTTER, 1); }
  xOf(time) { return GUTTER + ((time - this.start) / this.span) * this.width; }
  timeAt(x) { return this.start + ((x - GUTTER) / this.width) * this.span; }

  show(start, span) {
    this.span = Math.min(Math.max(span, 1e-8), this.whole);
    this.start = Math.min(Math.max(start, 0), this.whole - this.span);
    this.draw();
  }

  zoom(factor, anchor = this.start + this.span / 2) {
    const span = Math.min(Math.max(this.span * factor, 1e-8), this.whole);
    this.show(anchor - ((anchor - this.start) * span) / this.span, span);
  }

  fit(event) { this.show(2 * event.start - event.end, 3 * (event.end - event.start)); }

  // The row, and the event or memory sample, under a point.
  hit(x, y) {
    const row = this.rows.find((other) => y >= other.top && y < other.top + other.height);
    if (!row || x < GUTTER) return {};
    const time = this.timeAt(x);
    if (row.step && time <= row.step.step_seconds) {
      return { sample: row.step.memory[firstAfter(row.step.memory, time, (sample) => sample[0]) - 1] };
    }
    const event = row.events?.[firstAfter(row.events, time, (other) => other.end)];
    return event && event.start <= this.timeAt(x + 1) ? { event } : {};
  }

  draw() {
    const { canvas } = this;
    const style = getComputedStyle(canvas);
    const names = ["ink", "quiet", "rule", "panel", "kernel", "wait", "in-host", "cross-host", "loop", "memory"];
    this.colours = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`)]));
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = this.height * devicePixelRatio;
    const pen = (this.pen = canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    this.drawAxis();
    for (const row of this.rows) {
      if (row.title) this.write(row.title, 0, row.top + HEADING / 2 + 3, "ink", "bold 13px");
      if (row.label) this.write(row.label, 0, row.top + row.height / 2, "quiet");
      if (row.events) this.drawEvents(row);
      if (row.step) this.drawMemory(row);
    }
    byId("range").textContent = `Showing ${duration(this.span)} from ${duration(this.start)}`;
  }

  write(text, x, y, colour, font = "12px") {
    this.pen.font = `${font} system-ui, sans-serif`;
    this.pen.fillStyle = this.colours[colour] ?? colour;
    this.pen.fillText(text, x, y);
  }

  fill(colour, x, y, width, height) {
    this.pen.fillStyle = this.colours[colour];
    this.pen.fillRect(x, y, width, height);
  }

  drawAxis() {
    const rough = (this.span * 110) / this.width;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    const [unit, name] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [0, "ns"]].find(([least]) => this.start + this.span >= least);
    const digits = Math.max(0, Math.ceil(-Math.log10(step / (unit || 1e-9)) - 1e-6));
    for (let tick = Math.ceil(this.start / step); tick * step <= this.start + this.span; tick++) {
      const x = Math.round(this.xOf(tick * step));
      this.fill("rule", x, 0, 1, this.height);
      if (x < GUTTER + this.width - 50) this.write(`${((tick * step) / (unit || 1e-9)).toFixed(digits)} ${name}`, x + 4, 9, "quiet");
    }
  }

  colourOf(event) {
    if (event.kind === TRANSFER) return this.data.operations[event.operation].link;
    return event.kind === KERNEL ? "kernel" : event.kind === WAIT ? "wait" : "loop";
  }

  isFaint(event) { return (this.criticalOnly && !event.critical) || (this.matches && !this.matches[event.operation]); }

  // Events narrower than a pixel share its column by their time, so that a whole step shows true proportions.
  drawEvents({ events, top, height }) {
    let column = -1, shares = new Map();
    const flush = () => {
      let y = top + height;
      for (const key of [...shares.keys()].sort()) {
        const part = Math.min(Math.max(shares.get(key) * height, 1), y - top);
        this.pen.globalAlpha = key.startsWith("~") ? 0.18 : 1;
        this.fill(key.replace("~", ""), column, (y -= part), 1, part);
      }
      shares.clear();
    };
    const share = (x, key, amount) => {
      if (x !== column) flush();
      column = x;
      if (amount > 0) shares.set(key, (shares.get(key) ?? 0) + amount);
    };
    let reached = GUTTER;
    for (let i = firstAfter(events, this.start, (event) => event.end); events[i]?.start < this.start + this.span; i++) {
      const event = events[i];
      const left = Math.max(this.xOf(event.start), reached);
      const right = (reached = Math.max(Math.min(this.xOf(event.end), GUTTER + this.width), left));
      const key = (this.isFaint(event) ? "~" : "") + this.colourOf(event);
      if (right - left < 8) {
        for (let x = Math.floor(left); x < right; x++) share(x, key, Math.min(right, x + 1) - Math.max(left, x));
        continue;
      }
      share(Math.floor(left), key, Math.floor(left) + 1 - left);
      share(Math.floor(right), key, right - Math.floor(right));
      this.pen.globalAlpha = this.isFaint(event) ? 0.18 : 1;
      this.fill(this.colourOf(event), Math.floor(left) + 1, top, Math.floor(right) - Math.floor(left) - 1.5, height);
      const letters = Math.floor((right - left - 6) / 6.8);
      const name = event.kind === ELIDED ? "further trips" : this.data.operations[event.operation].name;
      if (letters >= 5) this.write(name.length > letters ? `${name.slice(0, letters - 1)}…` : name, left + 3, top + height / 2, "#fff", "11px");
    }
    flush();
    this.pen.globalAlpha = 1;
  }

  drawMemory({ step, top, height }) {
    const heightOf = (bytes) => (bytes / this.tallest) * (height - 14);
    let i = Math.max(firstAfter(step.memory, this.start, (sample) => sample[0]) - 1, 0);
    this.pen.globalAlpha = 0.6;
    for (let x = GUTTER; x < GUTTER + this.width && step.memory[i] && this.timeAt(x) <= step.step_seconds; x++) {
      let most = step.memory[i][1];
      while (step.memory[i + 1]?.[0] <= this.timeAt(x + 1)) most = Math.max(most, step.memory[++i][1]);
      this.fill("memory", x, top + height - heightOf(most), 1, heightOf(most));
    }
    this.pen.globalAlpha = 1;
    const capacity = this.data.capacity_bytes;
    if (capacity <= this.tallest) this.fill("wait", GUTTER, top + height - heightOf(capacity), this.width, 1);
    this.write(`peak ${size(step.peak_bytes)}, capacity ${size(capacity)}`, GUTTER + 4, top + 7, "quiet", "11px");
  }
}
