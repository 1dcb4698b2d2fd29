"""What a page says of a failed run: its cause in one sentence, the evidence, and advice."""

from ..evaluation.causes import CAUSES
from ..evaluation.meanings import METRICS, meaning_of
from ..evaluation.runs import Run, RunResult
from ..evaluation.verdict import distance_sentences, plain_reason

# The kinds of failure, with advice. Collisions are keyed by `reference_survives`.
_COLLISIONS = {
    True: (
        "Collisions that the reference driver avoids",
        "Start with these, since they can be avoided. Keep more distance, or brake earlier and harder.",
    ),
    False: (
        "Collisions that the reference driver has too",
        "These cases are hard, and some cannot be passed at all. Work on them last.",
    ),
    None: ("Collisions", "Watch the seconds before the impact in the replay."),
}
# Advice by the start of the reason.
_RULES = {
    "too fast for a bend": "Slow down before the bend, or drive with supervisor.",
    "stayed behind": "When the lead is far away or the road is free, speed up to the set speed.",
    "nothing happened": "Check the scenario's duration and the triggers of its events.",
}
_MORE_ROOM = "Keep more distance, or brake earlier."
_LOOK = "Open a replay, and look in the plots for the moment when it goes wrong."
# Advice for the bounds that the suites set, by the metric and by whether its value was too low or too high.
_BOUNDS = {
    "low": {
        **dict.fromkeys(("min_clearance", "min_ttc_bumper", "min_time_gap", "final_clearance"), _MORE_ROOM),
        "final_v_ego": "Speed up again when there is room.",
        "min_v_ego": "Do not slow down more than the lead does.",
        "comfort_share": "Brake and speed up more gently.",
        "distance": "Keep up with the traffic.",
    },
    "high": {
        **dict.fromkeys(("final_clearance", "final_gap_error"), "Close up to the desired gap."),
        "final_v_ego": "Slow down to the lead's speed.",
        "max_v_ego": "Keep to the set speed.",
        "max_decel": "Start to brake earlier, so that gentle braking is enough.",
        "max_accel": "Speed up more gently.",
        "max_lateral_accel": "Slow down before a bend.",
        "max_tailgating": "The ego stayed far too close to the lead. Fall back to the desired gap sooner.",
        "max_hesitation": "Speed up as soon as the lead does.",
        "phantom_brakings": "Brake only for what is in the ego's path.",
    },
}
# For each key of a result: its sentence if false, and if true.
_VERDICTS = {
    "reference_survives": (
        "The reference driver collides too.",
        "The reference driver avoids this collision.",
    ),
    "avoidable": ("Full braking would have come too late.", "Full braking in time would have avoided it."),
}


def cause_of(run: Run) -> str:
    """One sentence. It is empty for a run that passed."""
    result = run.result
    if result["collision"]:
        what = f"collided with {result['collided_with']}" if result.get("collided_with") else "collided"
        why = f", because {CAUSES[result['cause']]}" if result.get("cause") else ""
        if result.get("cause") == "unavoidable":  # that is a judgement, and not a cause
            why = ", and braking could not have prevented it"
        return f"After {result['duration']:.1f} s the ego {what} at {result['impact_speed']:.1f} m/s{why}."
    return result["reason"] and sentence(plain_reason(result))


def evidence_of(result: RunResult) -> str:
    """More sentences, for a reader who wants to check the cause."""
    parts = [words[result[key]] for key, words in _VERDICTS.items() if result.get(key) is not None]
    if distances := distance_sentences(result):
        parts += map(sentence, [f"The object was {result['collided_with']}", *distances])
    if result["reason"] and (phantoms := result.get("phantom_objects")):
        parts.append(f"The first phantom braking was for {phantoms[0]}.")
    return " ".join(parts)


def kind_and_advice(run: Run) -> tuple[str, str]:
    result, reason = run.result, run.result["reason"]
    if result["collision"]:
        return _COLLISIONS[result.get("reference_survives")]
    if (kind := reason.partition(":")[0]) in _RULES:
        return kind.capitalize(), _RULES[kind]
    metric = reason.partition(" ")[0]  # a bound that was missed is named first
    if metric not in METRICS or result[metric] is None:
        return "Other failures", _LOOK
    side = "high" if " is over " in reason else "low"
    return sentence(f"{meaning_of(metric)} is too {side}")[:-1], _BOUNDS[side].get(metric, _LOOK)


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."
