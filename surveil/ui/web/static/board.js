// Draws shapes over the frame, and lets a mouse, a finger or the keyboard move them.

const NUDGE = 0.01;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const fraction = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1000) / 1000;

function node(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Moves all the points together, no further than the frame allows.
function moved(points, across, down) {
  const within = (step, axis) => {
    const values = points.map((point) => point[axis]);
    return Math.min(Math.max(step, -Math.min(...values)), 1 - Math.max(...values));
  };
  return points.map(([x, y]) => [fraction(x + within(across, 0)), fraction(y + within(down, 1))]);
}

export class Board {
  shapes = []; // Each is { kind, entry }.
  paths = [];
  ignored = [];
  chosen = null;
  draft = null; // The shape that is being drawn.

  // `on` has choose(shape), change(), place() for each point of a draft, and remove(shape).
  constructor(frame, on, editable) {
    Object.assign(this, { frame, on, svg: frame.querySelector("svg") });
    new ResizeObserver(() => this.draw()).observe(frame);
    const picture = frame.querySelector("img");
    picture?.decode().then(() => (frame.style.maxWidth = `${(85 * picture.naturalWidth) / picture.naturalHeight}vh`), () => {});
    if (!editable) return;
    this.svg.addEventListener("pointerdown", (event) => this.#press(event));
    this.svg.addEventListener("keydown", (event) => this.#key(event));
  }

  draw() {
    const focused = this.svg.contains(document.activeElement) && document.activeElement.id;
    const { width, height } = this.svg.getBoundingClientRect();
    const pixels = (points) => points.map(([x, y]) => [x * width, y * height]);
    this.frame.classList.toggle("drawing", Boolean(this.draft));
    const drawn = [...this.shapes, ...(this.draft ? [this.draft] : [])].map((shape, number) => this.#shape(shape, number, pixels));
    this.svg.replaceChildren(
      ...this.paths.map((path) => node("polyline", { class: "path", points: pixels(path).join(" ") })),
      ...this.ignored.map(([x, y, w, h]) => node("rect", { class: "path", "stroke-dasharray": 4, x: x * width, y: y * height, width: w * width, height: h * height })),
      ...drawn.filter((each) => !each.matches(".chosen")),
      ...drawn.filter((each) => each.matches(".chosen")),
    );
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }

  #shape(shape, number, pixels) {
    const { kind, entry } = shape;
    const points = pixels(entry.points);
    const isChosen = shape === (this.draft ?? this.chosen);
    const group = node("g", { class: `${kind}${isChosen ? " chosen" : ""}`, "data-shape": number });
    const name = entry.name ?? kind;
    if (!points.length) return group;
    const outline = { points: points.join(" "), id: `shape-${number}`, tabindex: 0, "aria-label": `${kind} ${name}` };
    if (kind === "line") group.append(node("polyline", { class: "grip", points: outline.points }));
    group.append(node("polygon", { class: "outline", ...outline }));
    const [x, y] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    if (kind === "line" && points.length === 2) {
      const [dx, dy] = [0, 1].map((axis) => points[1][axis] - points[0][axis]);
      const length = Math.hypot(dx, dy) || 1;
      (entry.directions ?? ["in", "out"]).forEach((way, back) => {
        const [across, down] = [(back ? dy : -dy) / length, (back ? -dx : dx) / length];
        const arrow = "→↘↓↙←↖↑↗"[(Math.round((Math.atan2(down, across) * 4) / Math.PI) + 8) % 8];
        group.append(node("text", { x: x + 32 * across, y: y + 22 * down + 5 }, `${arrow} ${way}`));
      });
      group.append(node("text", { x: x - 0.3 * dx, y: y - 0.3 * dy - 8 }, name));
    } else group.append(node("text", { x, y }, name));
    if (!isChosen) return group;
    points.forEach(([cx, cy], corner) => {
      const [nx, ny] = points[(corner + 1) % points.length];
      if (kind !== "line" && !this.draft && Math.hypot(nx - cx, ny - cy) > 70) {
        group.append(node("circle", { class: "handle new", cx: (cx + nx) / 2, cy: (cy + ny) / 2, r: 4, "data-after": corner }));
      }
      const about = { id: `corner-${number}-${corner}`, tabindex: 0, "aria-label": `Corner ${corner + 1} of ${name}` };
      group.append(node("circle", { class: "handle", cx, cy, r: 7, "data-corner": corner, ...about }));
    });
    return group;
  }

  #point(event) {
    const { left, top, width, height } = this.svg.getBoundingClientRect();
    return [fraction((event.clientX - left) / width), fraction((event.clientY - top) / height)];
  }

  // A handle's shape, or else the smallest one there.
  #under({ target, clientX, clientY }) {
    const hit = target.matches(".handle") ? [target] : document.elementsFromPoint(clientX, clientY).filter((each) => each.matches(".outline, .grip"));
    const area = (each) => (each.parentNode.matches(".line") ? 0 : each.getBBox().width * each.getBBox().height);
    return this.shapes[hit.sort((one, other) => area(one) - area(other))[0]?.parentNode.dataset.shape] ?? null;
  }

  #press(press) {
    const from = this.#point(press);
    if (press.button) return;
    if (this.draft) {
      const isClosed = press.target.dataset.corner !== undefined && press.target.parentNode.matches(".chosen");
      if (!isClosed) this.draft.entry.points.push(from);
      return this.on.place(isClosed);
    }
    const shape = this.#under(press);
    // A finger that has not chosen the shape first may be scrolling.
    if (!shape || (press.pointerType === "touch" && shape !== this.chosen)) return this.on.choose(shape);
    const { after } = press.target.dataset;
    const corner = after === undefined ? press.target.dataset.corner : Number(after) + 1;
    if (after !== undefined) shape.entry.points.splice(corner, 0, from);
    const before = structuredClone(shape.entry.points);
    press.preventDefault();
    this.svg.setPointerCapture(press.pointerId);
    this.on.choose(shape);
    this.svg.querySelector(corner === undefined ? ".chosen .outline" : `.chosen [data-corner="${corner}"]`).focus({ preventScroll: true });
    this.svg.onpointermove = (move) => this.#move(shape, before, corner, ...this.#point(move).map((to, axis) => to - from[axis]));
    this.svg.onpointerup = this.svg.onpointercancel = ({ type }) => {
      if (type === "pointercancel") shape.entry.points = before;
      this.svg.onpointermove = this.svg.onpointerup = this.svg.onpointercancel = null;
      this.on.change();
    };
  }

  #move(shape, before, corner, across, down) {
    shape.entry.points = corner === undefined ? moved(before, across, down) : before.with(corner, moved([before[corner]], across, down)[0]);
    this.draw();
  }

  #key(key) {
    const shape = this.shapes[key.target.closest("[data-shape]")?.dataset.shape];
    const { corner } = key.target.dataset;
    if (!shape) return;
    if (key.key in STEPS) this.#move(shape, shape.entry.points, corner, ...STEPS[key.key].map((step) => step * NUDGE * (key.shiftKey ? 5 : 1)));
    else if (!["Delete", "Backspace", "Enter", " "].includes(key.key)) return;
    key.preventDefault();
    if (["Delete", "Backspace"].includes(key.key)) {
      if (corner === undefined) return this.on.remove(shape);
      if (shape.entry.points.length > 3) shape.entry.points.splice(corner, 1);
    }
    this.on.choose(shape);
    this.on.change();
  }
}
