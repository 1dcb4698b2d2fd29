/* One clock for the replay, the scrubber and the plots. */

const byId = (id) => document.getElementById(id);
const DATA = JSON.parse(byId("data").textContent);

// A line is the signal's name, its label and its style.
const PLOTS = [
  {
    title: "Gap, m",
    includes: [0],
    lines: [["gap_true", "true", "orange"], ["gap_est", "estimated", "ink"], ["gap_desired", "desired", "target"]],
  },
  {
    title: "Speed, m/s",
    includes: [0],
    lines: [["v_ego", "ego", "blue"], ["v_lead", "lead", "orange dotted"], ["v_set", "set", "target"]],
  },
  { title: "Acceleration, m/s²", includes: [-1, 1], lines: [["a_ego", "ego", "blue"]] },
  { title: "Pedals", includes: [0, 1], lines: [["throttle", "throttle", "blue"], ["brake", "brake", "orange dotted"]] },
];

class Player {
  constructor() {
    this.birdseye = new Birdseye(byId("birdseye"), DATA.geometry);
    byId("play").addEventListener("click", () => this.play(!this.playing));
    byId("scrubber").addEventListener("input", (event) => this.seek(Number(event.target.value)));
    byId("which").addEventListener("change", (event) => this.load(Number(event.target.value)));
    for (const button of document.querySelectorAll("[data-replay]")) {
      button.addEventListener("click", () => {
        this.load(Number(button.dataset.replay));
        byId("replay").scrollIntoView();
        this.seek(Math.max(this.t - 4, 0));
        this.play(true);
      });
    }
    this.load(0);
  }

  load(index) {
    this.replay = DATA.replays[index];
    const { curves, opensAt } = this.replay;
    this.end = curves.t.at(-1);
    byId("which").value = index;
    byId("scrubber").max = this.end;
    byId("note").textContent = this.replay.note;
    byId("charts").replaceChildren();
    const shared = { t: curves.t, spells: curves.interventions, onSeek: (t) => this.seek(t) };
    this.charts = PLOTS.map((plot) => {
      const lines = plot.lines.map(([name, label, style]) => ({ values: curves[name], label, style }));
      return new Chart(byId("charts"), { ...plot, ...shared, lines });
    });
    this.t = opensAt;
    this.play(false);
    this.draw();
  }

  draw() {
    for (const chart of this.charts) chart.draw();
    this.seek(this.t);
  }

  seek(time) {
    const { replay } = this;
    const t = (this.t = Math.min(Math.max(time, 0), this.end));
    byId("scrubber").value = t;
    byId("clock").textContent = `${t.toFixed(1)} s`;
    for (const chart of this.charts) chart.show(t);
    this.birdseye.draw(replay, t);
    const spell = replay.curves.interventions.findLast(([start, end]) => start <= t && t <= end);
    const outcome = t > this.end - 0.01 && replay.reason && `✕ Failed: ${replay.reason}`;
    byId("status").textContent = outcome || (spell ? `The supervisor has the pedals: ${spell[2]}` : "");
  }

  play(on) {
    this.playing = on;
    byId("play").textContent = on ? "Pause" : "Play";
    cancelAnimationFrame(this.request);
    if (!on) return;
    if (this.t >= this.end) this.seek(0);
    let before;
    const advance = (now) => {
      this.seek(this.t + ((now - (before ?? now)) / 1000) * Number(byId("pace").value));
      before = now;
      if (this.t < this.end) this.request = requestAnimationFrame(advance);
      else this.play(false);
    };
    this.request = requestAnimationFrame(advance);
  }
}

/** Cars further back are darker, and the leader is dashed. */
function waveChart({ title, t, speeds }) {
  const lines = speeds.map((values, car) => {
    const colour = `color-mix(in oklab, var(--blue) ${(100 * (car - 1)) / Math.max(speeds.length - 2, 1)}%, #f5c76a)`;
    return car ? { values, label: car, style: "", colour } : { values, label: "leader", style: "target" };
  });
  return new Chart(byId("waves"), { title, t, lines });
}

const drawings = [new Player(), ...DATA.waves.map(waveChart)];
const drawAll = () => drawings.forEach((each) => each.draw());
addEventListener("resize", drawAll);
drawAll();
