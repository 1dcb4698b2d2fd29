/* A line chart over time, drawn at the width that it really has, so that its text stays readable. */

const MARGIN = { left: 36, right: 12, top: 8, bottom: 20 };
const DRAG = 12; // pixels

function svgElement(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function htmlElement(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

/** The last index whose time is not after t. */
function indexAt(times, t) {
  return Math.max(0, times.findLastIndex((time) => time <= t + 1e-6));
}

/** Between two samples the value is interpolated. It is null where there is none, and after the end. */
function valueAt(times, values, t) {
  if (!values || t > times.at(-1) + 1e-3) return null;
  const index = indexAt(times, t);
  const [before, after = null] = values.slice(index, index + 2);
  if (before === null || after === null) return before;
  return before + ((after - before) * Math.max(t - times[index], 0)) / (times[index + 1] - times[index]);
}

/** Round values from low to high, about `count` of them. */
function roundSteps(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const steps = [];
  for (let n = Math.ceil(low / step); n * step <= high + 1e-9; n++) steps.push(Number((n * step).toPrecision(6)));
  return steps;
}

/** A finger that scrolls the page also starts on the element. So a drag counts only once it runs sideways. */
function onTapOrDrag(element, action) {
  let start = null;
  let dragging = false;
  element.addEventListener("pointerdown", (event) => {
    [start, dragging] = [event, event.pointerType === "mouse"];
    element.setPointerCapture(event.pointerId);
    if (dragging) action(event.clientX);
  });
  element.addEventListener("pointermove", (event) => {
    if (!start) return;
    dragging ||= Math.abs(event.clientX - start.clientX) > Math.max(DRAG, 2 * Math.abs(event.clientY - start.clientY));
    if (dragging) action(event.clientX);
  });
  element.addEventListener("pointerup", (event) => {
    if (start) action(event.clientX);
    start = null;
  });
  element.addEventListener("pointercancel", () => (start = null)); // the browser has begun to scroll
}

class Chart {
  /**
   * A line is {label, values, style, colour}. It may have its own t, and the name of its run.
   * A spell is [start, end, name], and `marks` has a time for each name.
   */
  constructor(parent, { title, t, lines, end = t.at(-1), spells = {}, marks = {}, includes = [], onSeek }) {
    const drawn = lines.filter((line) => line.values?.some((value) => value !== null));
    Object.assign(this, { spells, marks, lines: drawn.map((line) => ({ t, style: "", ...line })) });
    const values = [...includes, ...this.lines.flatMap((line) => line.values)].filter((value) => value !== null);
    this.low = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
    this.high = values.reduce((a, b) => Math.max(a, b), this.low + 1);
    this.end = Math.max(end, 0.1);

    const box = htmlElement(parent, "div", "chart");
    htmlElement(box, "h3", "", title);
    let legend;
    this.readouts = this.lines.map((line, i) => {
      if (!i || line.run !== this.lines[i - 1].run) {
        legend = htmlElement(box, "div", "legend");
        if (line.run) htmlElement(legend, "span", "run", `${line.run}:`);
      }
      const entry = htmlElement(legend, "span");
      this.curve(svgElement(entry, "svg"), line, "M0 5H18");
      entry.append(`${line.label} `);
      return htmlElement(entry, "b");
    });
    this.svg = svgElement(box, "svg", { role: "img", "aria-label": `${title} over time` });
    if (onSeek) onTapOrDrag(this.svg, (clientX) => onSeek(this.timeAt(clientX)));
  }

  x(t) {
    return MARGIN.left + (t / this.end) * (this.width - MARGIN.left - MARGIN.right);
  }

  y(value) {
    const share = (this.high - value) / (this.high - this.low);
    return MARGIN.top + share * (this.height - MARGIN.top - MARGIN.bottom);
  }

  timeAt(clientX) {
    const x = clientX - this.svg.getBoundingClientRect().left;
    return (this.end * (x - this.x(0))) / (this.x(this.end) - this.x(0));
  }

  curve(parent, line, d) {
    svgElement(parent, "path", { d, class: `curve ${line.style}` }).style.stroke = line.colour ?? "";
  }

  draw() {
    const { svg } = this;
    ({ width: this.width, height: this.height } = svg.getBoundingClientRect());
    const [top, bottom] = [this.y(this.high), this.y(this.low)];
    svg.replaceChildren();
    for (const value of roundSteps(this.low, this.high, 5)) {
      const y = this.y(value);
      svgElement(svg, "line", { class: "grid", x1: this.x(0), x2: this.x(this.end), y1: y, y2: y });
      svgElement(svg, "text", { x: MARGIN.left - 6, y: y + 4, "text-anchor": "end" }, value);
    }
    for (const t of roundSteps(0, this.end, this.width / 65)) {
      const anchor = this.x(t) > this.width - 24 ? "end" : "middle";
      svgElement(svg, "text", { x: this.x(t), y: this.height - 4, "text-anchor": anchor }, `${t} s`);
    }
    for (const [kind, spells] of Object.entries(this.spells)) {
      for (const [start, end, name] of spells) {
        const width = Math.max(this.x(end) - this.x(start), 1.5);
        const spell = svgElement(svg, "rect", { class: kind, x: this.x(start), y: top, width, height: bottom - top });
        svgElement(spell, "title", {}, name);
      }
    }
    for (const [name, t] of Object.entries(this.marks)) {
      svgElement(svg, "line", { class: `mark ${name.toLowerCase()}`, x1: this.x(t), x2: this.x(t), y1: top, y2: bottom });
    }
    for (const line of this.lines) {
      const steps = line.values.map((value, i) => {
        const pen = i && line.values[i - 1] !== null ? "L" : "M";
        return value === null ? "" : `${pen}${this.x(line.t[i]).toFixed(1)} ${this.y(value).toFixed(1)}`;
      });
      this.curve(svg, line, steps.join(""));
    }
    this.cursor = svgElement(svg, "line", { class: "cursor", x1: -9, x2: -9, y1: top, y2: bottom });
  }

  show(t) {
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, this.x(t));
    this.lines.forEach((line, i) => {
      const missing = t > line.t.at(-1) + 1e-3 ? "ended" : "none";
      this.readouts[i].textContent = valueAt(line.t, line.values, t)?.toFixed(2) ?? missing;
    });
  }
}
