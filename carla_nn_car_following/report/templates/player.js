/* One clock for the replay, the scrubber and the plots. The address names the run, so Back and bookmarks work. */

const byId = (id) => document.getElementById(id);

// A line is the signal's name, its label and its style. An overlay shows the first two lines of each run.
const PLOTS = [
  {
    title: "Clearance, m",
    includes: [0],
    lines: [
      ["clearance_true", "true", "blue"], ["clearance_desired", "desired", "target"],
      ["clearance_est", "estimated", "ink"], ["clearance_real", "real follower", "green"],
    ],
  },
  {
    title: "Speed, m/s",
    includes: [0],
    lines: [["v_ego", "ego", "blue"], ["v_lead", "lead", "orange dotted"], ["v_set", "set speed", "target"], ["v_real", "real follower", "green"]],
  },
  { title: "Acceleration, m/s²", includes: [-1, 1], lines: [["a_ego", "ego", "blue"], ["accel_request", "asked for", "blue"]] },
  { title: "Pedals, from 0 to 1", includes: [0, 1], lines: [["brake", "brake", "blue"], ["throttle", "throttle", "orange dotted"]] },
  { title: "Probability of an obstacle in the ego's path", includes: [0, 1], lines: [["lead_probability", "most likely track", "blue"]] },
];
const RUN_STYLES = ["blue", "green"];
const STATUS_LABELS = { acc_state: "ACC", source: "Pedal set by", reason: "Pedal set by the supervisor", takeover: "⚠ Take over" };
const KEY_STEP = 0.1; // s
const KEY_SIGNS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };

const endOf = (replay) => replay.curves.t.at(-1);

class Player {
  constructor({ replays, geometry, status }) {
    Object.assign(this, { replays, words: status });
    this.pictures = ["birdseye", "second-birdseye"].map((id) => new Birdseye(byId(id), geometry));
    const listen = (id, event, action) => byId(id)?.addEventListener(event, action);
    listen("play", "click", () => (this.playing ? this.stopAt(this.t) : this.play(true)));
    listen("scrubber", "input", (event) => this.stopAt(Number(event.target.value)));
    onTapOrDrag(byId("slider"), (clientX) => {
      const { left, width } = byId("states").getBoundingClientRect();
      this.stopAt((this.end * (clientX - left)) / width);
    });
    listen("slider", "click", () => byId("scrubber").focus({ preventScroll: true }));
    listen("scrubber", "keydown", (event) => {
      if (!(event.key in KEY_SIGNS) || event.altKey) return;
      event.preventDefault();
      this.stopAt(this.t + KEY_SIGNS[event.key] * Math.max(KEY_STEP, this.replay.dt));
    });
    listen("which", "change", ({ target }) => this.go(`#run=${target.value}`));
    listen("overlay", "change", ({ target }) => this.go(`#run=${this.index}&with=${target.value}&t=${this.t}`));
    for (const button of document.querySelectorAll("[data-step]")) {
      button.addEventListener("click", () => this.stopAt(this.t + Number(button.dataset.step)));
    }
    document.addEventListener("click", (event) => {
      const link = event.target.closest("a[href^='#run=']");
      if (!link || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      link.dataset.from ??= document.querySelectorAll("[data-from]").length;
      this.go(link.hash, link.dataset.from);
      byId("replay").scrollIntoView();
      byId("play").focus({ preventScroll: true });
    });
    addEventListener("popstate", ({ state }) => {
      if (!state && /^#(?!run=)./.test(location.hash)) return; // a link to a section keeps the replay as it is
      this.load();
      document.querySelector(`[data-from="${Number(state?.from)}"]`)?.focus({ preventScroll: true });
    });
    this.load();
    if (location.hash.startsWith("#run=")) byId("replay").scrollIntoView();
  }

  /** The entry that is left keeps its time, and the link that had the focus. */
  go(address, from) {
    history.replaceState({ t: this.t, from }, "");
    history.pushState(null, "", address);
    this.load();
  }

  load() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const numbered = (key) => (/^\d+$/.test(asked.get(key)) ? this.replays[Number(asked.get(key))] : undefined);
    const replay = (this.replay = numbered("run") ?? this.replays[0]);
    const overlaid = (this.overlay = replay.overlays[asked.get("with")]) && numbered("with");
    this.runs = overlaid ? [replay, overlaid] : [replay];
    this.index = this.replays.indexOf(replay);
    this.end = byId("scrubber").max = Math.max(...this.runs.map(endOf));
    for (const part of document.querySelectorAll("[data-run]")) {
      const place = this.runs.indexOf(this.replays[part.dataset.run]);
      part.hidden = place < 0;
      part.className = overlaid ? RUN_STYLES[place] ?? "" : "";
    }
    if (byId("which")) this.offer();
    this.label();
    this.makeMarks();
    this.makeCharts();
    this.makeStates();
    this.t = 0;
    this.draw();
    this.stopAt(history.state?.t ?? (parseFloat(asked.get("t") ?? Object.values(replay.marks)[0]) || 0));
  }

  offer() {
    const options = Object.keys(this.replay.overlays).map((index) => new Option(`overlay ${this.replays[index].label}`, index));
    byId("which").value = this.index;
    byId("overlay").replaceChildren(new Option("no overlay", ""), ...options);
    byId("overlay").value = this.runs[1] ? this.replays.indexOf(this.runs[1]) : "";
    byId("overlay").hidden = !options.length;
  }

  /** Says which car, picture and shading belongs to which run. */
  label() {
    const [first, second] = this.runs;
    const apart = second && this.overlay.apart;
    byId("apart").hidden = byId("second-birdseye").hidden = !apart;
    byId("apart").textContent = apart ? `${apart}, so each run has its own picture.` : "";
    byId("ego-name").textContent = second ? `: ${first.label}` : "";
    byId("ghost-key").hidden = !second && !first.curves.clearance_real;
    byId("ghost-name").textContent = second ? `ego: ${second.label}` : "real follower";
    byId("bands-of").hidden = !second;
    byId("bands-of").textContent = second ? `For ${first.label}:` : "";
  }

  makeMarks() {
    byId("marks").replaceChildren();
    for (const [name, t] of Object.entries(this.replay.marks)) {
      Object.assign(htmlElement(byId("marks"), "button", "", name), { type: "button", onclick: () => this.stopAt(t) });
    }
  }

  makeCharts() {
    const { runs, end, replay: { spells: { reason, takeover }, marks } } = this;
    const shared = { end, spells: { reason, takeover }, marks, onSeek: (t) => this.stopAt(t) };
    const linesOf = (plot) => runs.flatMap(({ curves, label: run }, place) => {
      const lines = plot.lines.map(([name, label, style]) => ({ t: curves.t, values: curves[name], label, style }));
      if (runs.length < 2) return lines;
      return lines.slice(0, 2).map((line, i) => ({ ...line, run, style: `${RUN_STYLES[place]} ${i ? "second" : ""}` }));
    });
    byId("charts").replaceChildren();
    this.charts = PLOTS.map((plot) => ({ ...plot, ...shared, lines: linesOf(plot) }))
      .filter(({ lines }) => lines.some(({ values }) => values))
      .map((chart) => new Chart(byId("charts"), chart));
  }

  makeStates() {
    byId("states").replaceChildren();
    for (const [start, end, name] of this.replay.spells.acc_state) {
      const span = Object.assign(htmlElement(byId("states"), "span", name, name), { title: `ACC: ${name}` });
      Object.assign(span.style, { left: `${(100 * start) / this.end}%`, width: `${(100 * (end - start)) / this.end}%` });
    }
  }

  draw() {
    for (const chart of this.charts) chart.draw();
    byId("status").style.minHeight = "";
    this.seek(this.t);
  }

  /** It stops on a tick, so that the readouts are measured values. */
  stopAt(time) {
    const { dt } = this.replay;
    this.play(false);
    this.seek(time >= this.end ? this.end : Math.round(time / dt) * dt);
  }

  seek(time) {
    const t = (this.t = Math.min(Math.max(time, 0), this.end));
    byId("scrubber").value = t;
    byId("clock").textContent = byId("scrubber").ariaValueText = `${t.toFixed(2)} s`;
    for (const chart of this.charts) chart.show(t);
    this.drawPictures(t);
    byId("status").replaceChildren();
    for (const run of this.runs) {
      const box = htmlElement(byId("status"), "div");
      if (this.runs[1]) htmlElement(box, "h3", "", run.label);
      for (const [lead, text] of this.status(run, t)) {
        const line = htmlElement(box, "div");
        htmlElement(line, "b", "", lead);
        line.append(` ${text}`);
      }
    }
    byId("status").style.minHeight = `${byId("status").offsetHeight}px`; // it never shrinks, or the plots would jump
  }

  /** A run that has ended leaves a shared picture. In a picture of its own it stays at its last moment. */
  drawPictures(t) {
    const runs = this.runs.map((replay, i) => ({ replay, outlined: i > 0, start: i && this.overlay.headStart || 0 }));
    const ended = ({ replay }) => t > endOf(replay) + 1e-3;
    const named = (run) => run.replay.label + (ended(run) ? ` (ended at ${endOf(run.replay).toFixed(2)} s)` : "");
    if (runs.length < 2) this.pictures[0].draw([{ ...runs[0], alone: true }], t);
    else if (!this.overlay.apart) this.pictures[0].draw(runs.filter((run) => !ended(run)), t, runs.filter(ended).map(named).join(""));
    else runs.forEach((run, i) => this.pictures[i].draw([run], Math.min(t, endOf(run.replay)), named(run)));
  }

  /** Lines of a bold lead and a sentence. */
  status(run, t) {
    const { spells, marks, cause } = run;
    const ending = cause ? [["✕ Failed:", cause]] : [];
    if (t > endOf(run) + 1e-3) return [["This run has ended.", ""], ...ending];
    const now = (key) => spells[key].findLast(([start, end]) => start <= t + 1e-3 && t <= end + 1e-3)?.[2];
    const keys = ["acc_state", now("reason") ? "reason" : "source", "takeover"].filter(now);
    return [
      ...keys.map((key) => [`${STATUS_LABELS[key]}: ${now(key)}.`, this.words[key][now(key)]]),
      ...Object.keys(marks).filter((name) => Math.abs(t - marks[name]) < 1e-3).map((name) => [`This is the ${name.toLowerCase()}.`, ""]),
      ...(t > endOf(run) - 1e-3 ? ending : []),
    ];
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
