// Numbers as text, and elements whose content is always text.

function scaled(value, base, units) {
  let unit = 0;
  for (; Math.abs(value) >= base && unit + 1 < units.length; unit++) value /= base;
  return `${Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(3))} ${units[unit]}`;
}

const duration = (seconds) => (seconds === 0 ? "0" : scaled(seconds * 1e9, 1000, ["ns", "µs", "ms", "s"]));
const size = (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
const percent = (part, whole = 1) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

// Strings among the children become text nodes, so that no name from a module is ever read as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const byId = (id) => document.getElementById(id);
