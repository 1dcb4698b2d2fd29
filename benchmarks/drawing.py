"""The two plots of docs/results.md. To renew them there, copy them from --out to docs/images."""

import stopped_cars
from matplotlib.figure import Figure

from carla_nn_car_following.report.plots import BLUE, GREY, ORANGE, save_figure

STYLES = {"net": {"color": BLUE, "marker": "o", "ms": 8}, "rule": {"color": ORANGE, "marker": "s", "ms": 5}}
LABELS = {"net": "selector net", "rule": "rule"}


def _two_panels(**shared):
    figure = Figure(figsize=(9, 4), constrained_layout=True)
    panels = figure.subplots(1, 2, **shared)
    for panel in panels:
        panel.grid(alpha=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    return figure, panels


def plot_stopping(path, speeds):
    """`speeds` has a title for each panel. Under it, each selector has a speed in km/h for each road."""
    figure, panels = _two_panels(sharey=True)
    roads = [*map(stopped_cars.road_name, stopped_cars.RADII)]
    tested = [max(stopped_cars.speeds_for(radius)) for radius in stopped_cars.RADII]
    for panel, (title, selectors) in zip(panels, speeds.items(), strict=True):
        panel.bar(roads, tested, 0.6, color=GREY, alpha=0.15, label="highest speed tested")
        for name, row in selectors.items():
            panel.plot(roads, [row[road] for road in roads], label=LABELS[name], **STYLES[name])
        panel.set(title=title, xlabel="radius of the bend")
    panels[0].set(ylabel="every run stops up to (km/h)", yticks=range(0, max(tested) + 1, 30))
    panels[0].legend(loc="lower left")
    save_figure(figure, path)


def plot_net_against_rule(path, rates, distances, delays):
    """For each selector, `distances` in m and `delays` in s have a value for each rate of false leads."""
    figure, panels = _two_panels()
    for panel, selectors, title, quantity in (
        (panels[0], distances, "A stopped vehicle (higher is better)", "selected at, median (m)"),
        (panels[1], delays, "A cut-in (lower is better)", "selected after, median (s)"),
    ):
        for name, values in selectors.items():
            panel.plot(rates, values, label=LABELS[name], **STYLES[name])
        panel.set(title=title, xscale="log", xlabel="false leads allowed in 100 km", ylabel=quantity)
        panel.set_xticks(rates)
        panel.set_xticklabels(rates)
        panel.minorticks_off()
        panel.set_ylim(bottom=0)
    panels[0].legend(loc="lower right")
    save_figure(figure, path)
