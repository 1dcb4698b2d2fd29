/* The road from above, with the ego heading right. Lengths are metres in the ego's frame. */

const PAINT = {
  verge: "#232a33", road: "#3a434f", marking: "#aab3bd", rail: "#8793a1", beam: "#7fe3ff18", echo: "#7fe3ff",
  ego: "#3d9be0", lead: "#e69f00", other: "#aab3bd", glass: "#19212b99", estimate: "#fff", ghost: "#7ddc3a", track: "#ff9ad5",
  culprit: "#ff6b57",
};
const DASH = 12; // m from one lane marking to the next
const MAX_CORRECTION = 10; // m; a larger one means that the lead has changed between two frames

function mix(a, b, share) {
  if (a === null || b === null) return null;
  return Array.isArray(a) ? a.map((each, i) => mix(each, b[i], share)) : a + (b - a) * share;
}

/** The scene at time t. Bodies glide between frames; returns and tracks belong to one frame. */
function frameAt({ frames, frameTimes }, t) {
  const index = indexAt(frameTimes, t);
  const [before, after = before] = frames.slice(index, index + 2);
  const share = after === before ? 0 : Math.max(t - frameTimes[index], 0) / (frameTimes[index + 1] - frameTimes[index]);
  const glide = (a, b) => (a !== null && b ? mix(a, b, share) : a);
  const sameLead = before.estimate && after.estimate && Math.abs(before.estimate[0] - after.estimate[0]) < 5;
  return {
    ...before,
    view: glide(before.view, after.view),
    travelled: glide(before.travelled, after.travelled),
    lane: glide(before.lane, after.lane),
    estimate: glide(before.estimate, sameLead && after.estimate),
    cars: before.cars.map((car) => glide(car, after.cars.find(([number]) => number === car[0]))),
  };
}

function parallel(lane, offset) {
  return lane.map(([x, y], i) => {
    const [from, to] = [lane[Math.max(i - 1, 0)], lane[Math.min(i + 1, lane.length - 1)]];
    const heading = Math.atan2(to[1] - from[1], to[0] - from[0]);
    return [x - offset * Math.sin(heading), y + offset * Math.cos(heading)];
  });
}

/** The direction in which the lane lies, some way ahead. */
function bearing(lane, distance) {
  const beyond = lane.findIndex(([x, y]) => x > 0 && Math.hypot(x, y) > distance);
  if (beyond < 0) return 0;
  const [near, far] = [lane[beyond - 1], lane[beyond]];
  const [x, y] = mix(near, far, (distance - Math.hypot(...near)) / (Math.hypot(...far) - Math.hypot(...near)));
  return Math.atan2(y, x);
}

/** The pose that lies so far along the lane from the ego. Beyond its ends, the lane runs on straight. */
function along(lane, distance) {
  const beside = Math.max(lane.findIndex(([x]) => x > 0) - 1, 0);
  const steps = lane.slice(1).map(([x, y], i) => Math.hypot(x - lane[i][0], y - lane[i][1]));
  let rest = distance - lane[beside][0] + steps.slice(0, beside).reduce((a, b) => a + b, 0);
  let i = 0;
  while (i < steps.length - 1 && rest > steps[i]) rest -= steps[i++];
  const [from, to] = lane.slice(i);
  return [...mix(from, to, rest / steps[i]), Math.atan2(to[1] - from[1], to[0] - from[0])];
}

/**
 * How far ahead of the frame's own ego a car must be drawn, so that the picture shows its clearance at time t.
 * `curves` is its run, and `name` the clearance in it. `rough` is used if its lead is not in the frame.
 */
function placeBehindLead(frame, curves, name, t, rough) {
  const lead = curves.lead_index?.[indexAt(curves.t, t)];
  const drawn = frame.cars.find(([number]) => number === lead)?.[6] ?? null;
  const clearance = valueAt(curves.t, curves[name], t);
  if (drawn === null || clearance === null) return rough;
  return rough !== null && Math.abs(drawn - clearance - rough) > MAX_CORRECTION ? rough : drawn - clearance;
}

class Birdseye {
  constructor(canvas, geometry) {
    Object.assign(this, { canvas, pen: canvas.getContext("2d"), ...geometry });
  }

  /**
   * The first of the `runs` gives the road and the traffic. Each run is {replay, outlined, start, alone}.
   * `start` is the place of its ego at time 0. A run that is shown `alone` gets its real follower, if it has one.
   */
  draw(runs, t, caption = "") {
    const { canvas, pen } = this;
    const [{ replay, start, alone }] = runs;
    const frame = frameAt(replay, t);
    const egos = runs.map((run) => {
      const rough = run.start - start + frameAt(run.replay, t).travelled - frame.travelled;
      return { ...run, ahead: placeBehindLead(frame, run.replay.curves, "clearance_true", t, rough) };
    });
    const real = alone ? placeBehindLead(frame, replay.curves, "clearance_real", t, null) : null;
    if (real !== null) egos.push({ outlined: true, ahead: real });
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.fillStyle = PAINT.verge;
    pen.fillRect(0, 0, canvas.width, canvas.height);
    const { edges, mount } = replay.scenery;
    const places = egos.map(({ ahead }) => ahead);
    const across = Math.max(15, 2 * Math.max(...edges.map(Math.abs)) + 3);
    const behind = Math.min(Math.max(this.behind * frame.view, this.ego[0] - Math.min(...places)), 110);
    const culprit = Math.abs(t - replay.culprit?.t) < 1e-3 ? replay.culprit.place : null;
    const before = Math.max((1 - this.behind) * frame.view, this.ego[0] + Math.max(...places), 1.2 * (culprit?.[0] ?? 0));
    const scale = Math.min(canvas.width / (before + behind), canvas.height / across);
    this.pixel = devicePixelRatio / scale;
    pen.setTransform(scale, 0, 0, -scale, (canvas.width * behind) / (before + behind), canvas.height / 2);
    pen.rotate(-bearing(frame.lane, 0.6 * frame.view)); // or a far lead in a bend would leave this flat view

    this.road(frame, replay.scenery);
    const lead = replay.curves.lead_index?.[indexAt(replay.curves.t, t)];
    for (const [number, ...body] of frame.cars) this.car(body, number === lead ? PAINT.lead : PAINT.other);
    for (const [index, { outlined, ahead }] of egos.entries()) {
      const pose = index ? along(frame.lane, ahead) : [ahead, 0, 0];
      if (outlined) this.outline(pose);
      else this.car([...pose, ...this.ego], PAINT.ego);
    }
    this.at([...mount, 0], () => {
      for (const [x, y] of frame.returns) this.fill(PAINT.echo, () => pen.arc(x, y, 1.7 * this.pixel, 0, 2 * Math.PI));
      for (const track of frame.tracks) this.track(track);
      if (culprit) this.ring(culprit);
    });
    if (frame.estimate) {
      const bracket = [[1, 1.5], [0, 1.5], [0, -1.5], [1, -1.5]];
      this.at(frame.estimate, () => this.line(bracket, PAINT.estimate, 2));
    }
    this.ruler(caption);
  }

  road({ lane, travelled }, { edges, dashed, rails, beams, mount }) {
    const { pen } = this;
    const sides = [parallel(lane, edges[0]), parallel(lane, edges[1]).reverse()];
    this.fill(PAINT.road, () => sides.flat().forEach(([x, y]) => pen.lineTo(x, y)));
    for (const side of sides) this.line(side, PAINT.marking, 1);
    for (const offset of rails) this.line(parallel(lane, offset), PAINT.rail, 3);
    pen.setLineDash([DASH / 3, (2 * DASH) / 3]);
    pen.lineDashOffset = (travelled + lane[0][0]) % DASH;
    for (const offset of dashed) this.line(parallel(lane, offset), PAINT.marking, 1.2);
    pen.setLineDash([]);
    for (const [halfAngle, range] of beams) {
      this.fill(PAINT.beam, () => {
        pen.moveTo(...mount);
        pen.arc(...mount, range, -halfAngle, halfAngle);
      });
    }
  }

  /** Its size tells what it is. A pedestrian is a dot, never too small to see, and two wheels have no windscreen. */
  car([x, y, yaw, length, width], colour) {
    const { pen } = this;
    this.at([x, y, yaw], () => {
      if (Math.max(length, width) < 0.9) return this.fill(colour, () => pen.arc(0, 0, Math.max(0.3, 4 * this.pixel), 0, 2 * Math.PI));
      this.fill(colour, () => pen.roundRect(-length / 2, -width / 2, length, width, [0.25, 0.55, 0.55, 0.25]));
      if (width < 1.2 || length < width) return;
      const bonnet = length > 8 ? 0.9 : 1.6;
      this.fill(PAINT.glass, () => pen.roundRect(length / 2 - bonnet, -0.38 * width, 0.6, 0.76 * width, 0.15));
    });
  }

  /** The line lies inside the body, so that the gap in front of it is drawn at its true length. */
  outline(pose) {
    const [x, y] = this.ego.map((size) => size / 2 - this.pixel);
    this.at(pose, () => this.line([[x, y], [x, -y], [-x, -y], [-x, y], [x, y], [x, -y]], PAINT.ghost, 2));
  }

  ring([x, y]) {
    const points = Array.from({ length: 26 }, (_, i) => [Math.cos((i * Math.PI) / 12), Math.sin((i * Math.PI) / 12)]);
    this.line(points.map(([dx, dy]) => [x + 13 * this.pixel * dx, y + 13 * this.pixel * dy]), PAINT.culprit, 3);
  }

  track([x, y, probability, confirmed]) {
    const { pen } = this;
    this.at([x, y, 0], () => {
      pen.scale(this.pixel, -this.pixel);
      Object.assign(pen, { strokeStyle: PAINT.track, fillStyle: PAINT.track, lineWidth: confirmed ? 2.5 : 1 });
      pen.beginPath();
      pen.arc(0, 0, 6, 0, 2 * Math.PI);
      pen.stroke();
      Object.assign(pen, { font: `${confirmed ? "bold " : ""}11px system-ui, sans-serif`, textAlign: "right" });
      if (probability >= 0.05) pen.fillText(`${Math.round(100 * probability)}%`, -6, -7);
    });
  }

  /** The view zooms with the gap, so it needs a scale. The caption names the runs. */
  ruler(caption) {
    const { pen } = this;
    const y = this.canvas.clientHeight - 8;
    const end = 10 + 10 / this.pixel;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.fillStyle = PAINT.marking;
    pen.fillRect(10, y, end - 10, 2);
    pen.font = "11px system-ui, sans-serif";
    pen.fillText("10 m", end + 6, y + 4);
    Object.assign(pen, { font: "bold 12px system-ui, sans-serif", fillStyle: PAINT.estimate });
    pen.fillText(caption, 10, 16, this.canvas.clientWidth - 20);
  }

  at([x, y, yaw], paint) {
    this.pen.save();
    this.pen.translate(x, y);
    this.pen.rotate(yaw);
    paint();
    this.pen.restore();
  }

  fill(colour, outline) {
    this.pen.beginPath();
    outline();
    this.pen.fillStyle = colour;
    this.pen.fill();
  }

  line(points, colour, pixels) {
    const { pen } = this;
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    Object.assign(pen, { strokeStyle: colour, lineWidth: pixels * this.pixel });
    pen.stroke();
  }
}
