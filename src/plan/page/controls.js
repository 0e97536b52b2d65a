// The timeline's answers to the mouse, the keyboard and the buttons.

function describeEvent(event, operation) {
  const what = ["", "in flight ", "waited for ", "", "its further trips take "][event.kind];
  return [
    element("b", "", operation.name),
    `${operation.opcode} ${operation.shape}`,
    operation.op_name,
    operation.place,
    `${what}${duration(event.end - event.start)}, from ${duration(event.start)}`,
    operation.link && `${size(operation.bytes)} among ${counted(operation.group, "device")}, ${operation.link}`,
    event.kind <= WAIT && `priced by: ${operation.source}`,
    event.critical && "on the critical path",
  ];
}

function connect(timeline) {
  const { canvas, data } = timeline;
  const tooltip = byId("tooltip");
  const pointOf = (mouse) => {
    const box = canvas.getBoundingClientRect();
    return [mouse.clientX - box.left, mouse.clientY - box.top];
  };
  const move = (share) => timeline.show(timeline.start + share * timeline.span, timeline.span);
  const reset = () => timeline.show(0, timeline.whole);

  const explain = (mouse) => {
    const { event, sample } = timeline.hit(...pointOf(mouse));
    tooltip.hidden = !event && !sample;
    if (tooltip.hidden) return;
    const lines = event ? describeEvent(event, data.operations[event.operation]) : [`${size(sample[1])} in use`];
    tooltip.replaceChildren(...lines.filter(Boolean).map((line) => element("p", "", line)));
    tooltip.style.left = `${Math.max(0, Math.min(mouse.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
    tooltip.style.top = `${Math.max(0, Math.min(mouse.clientY + 14, innerHeight - tooltip.offsetHeight - 4))}px`;
  };

  let draggedFrom = null;
  canvas.onpointerdown = (mouse) => (draggedFrom = mouse.clientX);
  canvas.onpointerleave = () => (tooltip.hidden = true);
  canvas.onpointermove = (mouse) => {
    if (draggedFrom === null || mouse.buttons === 0) return explain(mouse);
    tooltip.hidden = true;
    move((draggedFrom - mouse.clientX) / timeline.width);
    draggedFrom = mouse.clientX;
  };
  addEventListener("pointerup", () => (draggedFrom = null));
  canvas.ondblclick = (mouse) => {
    const { event } = timeline.hit(...pointOf(mouse));
    if (event) timeline.fit(event);
    else reset();
  };
  canvas.onwheel = (wheel) => {
    const isSideways = Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY);
    // With nothing left to zoom out of, the page scrolls.
    if (!isSideways && wheel.deltaY > 0 && timeline.span === timeline.whole) return;
    wheel.preventDefault();
    if (isSideways) move(wheel.deltaX / timeline.width);
    else timeline.zoom(Math.exp(wheel.deltaY * (wheel.deltaMode ? 0.1 : 0.003)), timeline.timeAt(pointOf(wheel)[0]));
  };

  const zoomIn = (byId("zoom-in").onclick = () => timeline.zoom(0.5));
  const zoomOut = (byId("zoom-out").onclick = () => timeline.zoom(2));
  byId("zoom-reset").onclick = reset;
  const keys = { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: reset, ArrowLeft: () => move(-0.2), ArrowRight: () => move(0.2) };
  canvas.onkeydown = (press) => {
    if (!Object.hasOwn(keys, press.key) || press.ctrlKey || press.metaKey) return;
    press.preventDefault();
    keys[press.key]();
  };
  byId("critical").onchange = (change) => {
    timeline.criticalOnly = change.target.checked;
    timeline.draw();
  };
  byId("find").oninput = (input) => {
    const text = input.target.value.toLowerCase();
    timeline.matches = text && data.operations.map((one) => `${one.name} ${one.op_name} ${one.place}`.toLowerCase().includes(text));
    timeline.draw();
  };
  addEventListener("resize", () => timeline.draw());
  matchMedia("(prefers-color-scheme: dark)").onchange = () => timeline.draw();
}
