"""What a page says of a failed run: its cause in one sentence, the evidence, and advice."""

from ..evaluation.causes import CAUSES
from ..evaluation.columns import unit_of
from ..evaluation.runs import Run, RunResult

# The kinds of failure, with advice. Collisions are keyed by `reference_survives`.
_COLLISIONS = {
    True: (
        "Collisions that the reference driver avoids",
        "Start with these, since they can be avoided. Keep more distance, or brake earlier and harder.",
    ),
    False: (
        "Collisions that the reference driver has too",
        "These cases are hard, and some cannot be passed. Look at the other failures first.",
    ),
    None: ("Collisions", "Watch the seconds before the impact in the replay."),
}
# By the start of the reason: the cause, and advice. The cause is filled in from the result.
_RULES = {
    "too fast for a bend": (
        "The ego took a bend too fast for its tyres, at {max_lateral_accel:.1f} m/s² sideways.",
        "Slow down before the bend, or drive with supervisor.",
    ),
    "stayed behind": (
        "The ego drove far too slowly for {max_staying_behind:.1f} s, although nothing held it back.",
        "When the lead is far away or the road is free, speed up to the set speed.",
    ),
    "nothing happened": (
        "The run ended before its test took place ({detail}).",
        "Check the scenario's duration and the triggers of its events.",
    ),
}
_MORE_ROOM = "Keep more distance, or brake earlier."
_LOOK = "Open a replay, and look in the plots for the moment when it goes wrong."
# The metrics that the suites bound: a name, advice if the value is too low, and advice if it is too high.
_BOUNDED = {
    "min_clearance": ("minimum clearance", _MORE_ROOM, "Follow the lead more closely."),
    "min_ttc_bumper": ("minimum TTC", _MORE_ROOM, _LOOK),
    "final_clearance": ("clearance at the end", _MORE_ROOM, "Close up to the lead."),
    "final_gap_error": ("gap error at the end", _MORE_ROOM, "Close up to the desired gap."),
    "final_v_ego": (
        "speed at the end",
        "Speed up again when there is room.",
        "Slow down to the lead's speed.",
    ),
    "min_v_ego": ("lowest speed", "Do not slow down more than the lead does.", _LOOK),
    "max_v_ego": ("highest speed", _LOOK, "Keep to the set speed."),
    "max_decel": ("hardest braking", _LOOK, "Start to brake earlier, so that gentle braking is enough."),
    "max_accel": ("highest acceleration", _LOOK, "Speed up more gently."),
    "max_lateral_accel": ("highest sideways acceleration", _LOOK, "Slow down before a bend."),
    "max_tailgating": ("time spent far too close to the lead", _LOOK, "Fall back to the desired gap sooner."),
    "max_hesitation": ("wait before following a faster lead", _LOOK, "Speed up as soon as the lead does."),
    "phantom_brakings": ("number of phantom brakings", _LOOK, "Brake only for what is in the ego's path."),
    "comfort_share": ("share of comfortable driving", "Brake and speed up more gently.", _LOOK),
    "distance": ("distance driven", "Keep up with the traffic.", _LOOK),
}
_EVIDENCE = {
    "first_hit_at": "The radar first saw the object at a clearance of {:.1f} m.",
    "tracked_at": "It had a track from {:.1f} m.",
    "selected_at": "That track was selected at {:.1f} m.",
    "stopping_distance": "The last chance to stop was at a clearance of {:.1f} m.",
}
_OTHERS = {
    "reference_survives": (
        "The reference driver collides too.",
        "The reference driver avoids this collision.",
    ),
    "avoidable": ("Full braking would have come too late.", "Full braking in time would have avoided it."),
}


def cause_of(run: Run) -> str:
    """One sentence. It is empty for a run that passed."""
    result = run.result
    kind, _, detail = result["reason"].partition(": ")
    if result["collision"]:
        what = f"collided with {result['collided_with']}" if result.get("collided_with") else "collided"
        why = f", because {CAUSES[result['cause']]}" if result.get("cause") else ""
        return f"After {result['duration']:.1f} s the ego {what} at {result['impact_speed']:.1f} m/s{why}."
    if kind in _RULES:
        return _RULES[kind][0].format(detail=detail, **result)
    if not (missed := _missed_bound(run)):
        return result["reason"]
    metric, too_high = missed
    name, value = _BOUNDED.get(metric, (f"metric {metric}",))[0], result[metric]
    bound, unit = run.case.scenario.expect[metric][too_high], f" {unit_of(metric)}".rstrip()
    digits = 3 if value is None or f"{value:.3g}" != f"{bound:.3g}" else 9
    found = "had no value" if value is None else f"was {float(f'{value:.{digits}g}'):.12g}{unit}"
    asked = f"{'at most' if too_high else 'at least'} {float(f'{bound:.{digits}g}'):.12g}{unit}"
    return f"The {name} {found}, but this scenario asks for {asked}."


def evidence_of(result: RunResult) -> str:
    """More sentences, for a reader who wants to check the cause."""
    sentences = [words[result[key]] for key, words in _OTHERS.items() if result.get(key) is not None]
    sentences += [text.format(result[key]) for key, text in _EVIDENCE.items() if result.get(key) is not None]
    if result["reason"] and (phantoms := result.get("phantom_objects")):
        sentences.append(f"The first phantom braking was for {phantoms[0]}.")
    return " ".join(sentences)


def kind_and_advice(run: Run) -> tuple[str, str]:
    result = run.result
    if result["collision"]:
        return _COLLISIONS[result.get("reference_survives")]
    if (kind := result["reason"].partition(":")[0]) in _RULES:
        return kind.capitalize(), _RULES[kind][1]
    if not (missed := _missed_bound(run)):
        return "Other failures", _LOOK
    metric, too_high = missed
    name, *advice = _BOUNDED.get(metric, (f"metric {metric}", _LOOK, _LOOK))
    return f"The {name} is too {'high' if too_high else 'low'}", advice[too_high]


def _missed_bound(run: Run) -> tuple[str, bool] | None:
    """The metric, which the reason names first, and whether it is the upper bound that was missed."""
    metric = run.result["reason"].partition(" ")[0]
    if metric not in run.case.scenario.expect:
        return None
    value, (_, high) = run.result[metric], run.case.scenario.expect[metric]
    return metric, high is not None and (value is None or value > high)
