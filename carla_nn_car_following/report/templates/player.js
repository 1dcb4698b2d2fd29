/* One clock for the replay, the scrubber and the plots. The address names the run, so Back and bookmarks work. */

const byId = (id) => document.getElementById(id);

// A line is the signal's name, its label and its style. An overlay adds the other run's first line.
const PLOTS = [
  {
    title: "Clearance, m",
    includes: [0],
    lines: [["clearance_true", "true", "blue"], ["clearance_est", "estimated", "ink"], ["clearance_desired", "desired", "target"]],
  },
  {
    title: "Speed, m/s",
    includes: [0],
    lines: [["v_ego", "ego", "blue"], ["v_lead", "lead", "orange dotted"], ["v_set", "set", "target"]],
  },
  { title: "Acceleration, m/s²", includes: [-1, 1], lines: [["a_ego", "ego", "blue"], ["accel_request", "asked for", "blue"]] },
  { title: "Pedals", includes: [0, 1], lines: [["brake", "brake", "blue"], ["throttle", "throttle", "orange dotted"]] },
  { title: "Probability of an obstacle in our path", includes: [0, 1], lines: [["lead_probability", "likeliest track", "blue"]] },
];
const KEY_STEPS = { ArrowLeft: -0.1, ArrowDown: -0.1, ArrowRight: 0.1, ArrowUp: 0.1 }; // s

class Player {
  constructor({ replays, geometry }) {
    this.replays = replays;
    this.birdseye = new Birdseye(byId("birdseye"), geometry);
    const listen = (id, event, action) => byId(id)?.addEventListener(event, action);
    listen("play", "click", () => this.play(!this.playing));
    listen("closest", "click", () => this.stopAt(this.replay.closest));
    listen("scrubber", "input", (event) => this.stopAt(Number(event.target.value)));
    listen("scrubber", "keydown", (event) => {
      if (!(event.key in KEY_STEPS) || event.altKey) return;
      event.preventDefault();
      this.stopAt(this.t + KEY_STEPS[event.key]);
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
    const partners = this.replays.filter((other) => other !== replay && other.case === replay.case);
    this.overlaid = partners.find((other) => other === numbered("with"));
    this.index = this.replays.indexOf(replay);
    this.end = replay.curves.t.at(-1);
    byId("scrubber").max = this.end;
    byId("closest").hidden = replay.closest === null;
    for (const part of document.querySelectorAll("[data-run]")) part.hidden = Number(part.dataset.run) !== this.index;
    if (byId("which")) this.offer(partners);
    this.makeCharts();
    this.makeStates();
    this.t = history.state?.t ?? (parseFloat(asked.get("t") ?? replay.closest) || 0);
    this.play(false);
    this.draw();
  }

  offer(partners) {
    const options = partners.map((other) => new Option(`overlay ${other.driver}`, this.replays.indexOf(other)));
    byId("which").value = this.index;
    byId("overlay").replaceChildren(new Option("no overlay", ""), ...options);
    byId("overlay").selectedIndex = partners.indexOf(this.overlaid) + 1;
    byId("overlay").hidden = !partners.length;
    byId("ghost-key").hidden = !this.overlaid;
  }

  makeCharts() {
    const { replay: { curves, spells, closest }, overlaid } = this;
    const { reason, takeover } = spells;
    const shared = { t: curves.t, spells: { reason, takeover }, mark: closest, onSeek: (t) => this.stopAt(t) };
    const hasValues = ([name]) => curves[name]?.some((value) => value !== null);
    byId("charts").replaceChildren();
    this.charts = PLOTS.filter((plot) => plot.lines.some(hasValues)).map((plot) => {
      const lines = plot.lines.map(([name, label, style]) => ({ values: curves[name], label, style }));
      if (overlaid) {
        const [[name, label]] = plot.lines;
        lines.push({ t: overlaid.curves.t, values: overlaid.curves[name], label: `${label}, ${overlaid.driver}`, style: "green" });
      }
      return new Chart(byId("charts"), { ...plot, ...shared, lines });
    });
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
    this.seek(this.t);
  }

  stopAt(time) {
    this.play(false);
    this.seek(time);
  }

  seek(time) {
    const t = (this.t = Math.min(Math.max(time, 0), this.end));
    byId("scrubber").value = t;
    byId("clock").textContent = byId("scrubber").ariaValueText = `${t.toFixed(2)} s`;
    for (const chart of this.charts) chart.show(t);
    this.birdseye.draw(this.replay, t, this.overlaid);
    byId("status").textContent = this.status(t).filter(Boolean).join(" · ");
  }

  status(t) {
    const { spells, closest, reason } = this.replay;
    const now = (key) => spells[key].findLast(([start, end]) => start <= t + 1e-6 && t <= end + 1e-6)?.[2];
    return [
      t > this.end - 0.001 && reason && `✕ Failed: ${reason}`,
      closest !== null && Math.abs(t - closest) < 0.001 && "The closest moment",
      now("takeover") && `⚠ Take over: ${now("takeover")}`,
      now("acc_state") && `ACC: ${now("acc_state")}`,
      now("reason") ? `the supervisor sets the pedal: ${now("reason")}` : now("source") && `pedal set by: ${now("source")}`,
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
