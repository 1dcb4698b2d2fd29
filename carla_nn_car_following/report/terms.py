"""The words that a page explains. It lists only those that it uses."""

import re
from collections.abc import Iterable

# A term is looked for by its text up to the first bracket.
_TERMS = {
    "ACC (adaptive cruise control)": "It holds a set speed, and slows down behind a slower vehicle.",
    "ego": "Our car, which the controller drives.",
    "lead": "The nearest vehicle ahead whose body overlaps the ego's lane.",
    "controller": "The program that sets the ego's throttle and brake.",
    "clearance": "The distance from the ego's front bumper to the rear bumper of the vehicle ahead.",
    "gap": "The clearance plus 4.25 m. For two standard cars, this is the distance from centre to centre.",
    "headway": "The setting for the time gap.",
    "time gap": "How many seconds the ego aims to stay behind the lead.",
    "set speed": "The speed that the driver has chosen for a free road.",
    "TTC (time to collision)": "The clearance divided by the speed at which the ego closes in.",
    "jerk": "How quickly the acceleration changes. A lower value means a smoother ride.",
    "RMS (root mean square)": "An average in which large values count more.",
    "RMSE (root mean square error)": "The typical size of an error. Large errors count more.",
    "scenario": "A road with its traffic, and what that traffic does.",
    "suite": "A fixed set of scenarios, with rules for passing.",
    "case": "One scenario of a test. Every controller drives the same cases, with the same seeds.",
    "seed": "The number that fixes everything random in a run, such as the radar's noise.",
    "tick": "One step of the simulation, usually 0.05 s.",
    "sees": "What the controller knows about the traffic: the radar's measurements, or the ground truth.",
    "ground truth": "The exact positions and speeds, which only a simulator knows.",
    "radar return": "One point that the radar has measured.",
    "track": "One object, followed over time through its radar returns.",
    "selector": "The part that chooses the tracks which are in the ego's path.",
    "following law": "The part of the controller that decides how to follow the lead.",
    "supervisor": "A few safety rules that can overrule the following law and brake. "
    "It is not related to supervised learning.",
    "comfort limit": "A rule that keeps the ride gentle. It limits acceleration, braking, jerk or speed.",
    "take-over request": "The ACC asks the driver to take control. It goes on braking while it asks.",
    "phantom braking": "Braking at over 2 m/s² without a real cause.",
    "reference driver": "A fixed model of an ordinary driver. It sees the ground truth, and reacts after "
    "0.5 s. If the reference driver avoids a collision, a good controller should avoid it too.",
    "real follower": "The recorded car that drove behind this lead.",
    "embedded simulator": "The small simulator that comes with this package. It needs no CARLA server.",
    "CARLA": "An open-source driving simulator with a 3D world.",
    "net": "A small neural network, trained on examples.",
    "classic": "The classic ACC. Its following law is a simple formula.",
    "nn": "The controller made of the nets. Its control net copies the classic ACC.",
    "nn-mpc": "The controller made of the nets. Its control net copies the MPC.",
    "MPC (model predictive control)": "A following law that plans a few seconds ahead in every tick.",
    "IDM (Intelligent Driver Model)": "A well-known following law from traffic research.",
    "variant": "A controller with one value of each setting that is varied.",
    "confidence interval": "The range in which the true mean probably lies. More runs make it narrower.",
    "desired gap": "The gap that the controller aims for. It grows with the speed.",
    "closest moment": "The time of the collision, or else of the minimum clearance.",
    "backend": "The simulator in which the runs were driven.",
    "open loop": "The controller's pedals do not move the car, which drives as it was recorded.",
    "Euro NCAP": "The European New Car Assessment Programme, which tests the safety of cars.",
    "CCRs (car-to-car rear, stationary)": "The ego drives towards a stationary car.",
    "CCRm (car-to-car rear, moving)": "The ego drives towards a slower car.",
    "CCRb (car-to-car rear, braking)": "The ego follows a car that brakes to a stop.",
    "cut-in": "Another vehicle changes into the ego's lane.",
    "cut-out": "The lead leaves the lane, and may reveal a slow or stopped vehicle.",
    "R157": "The United Nations regulation for automated lane keeping.",
    "FSM (fuzzy safety model)": "A published model of safe driving, used here for comparison.",
    "RSS (responsibility-sensitive safety)": "A published model of safe driving, used here for comparison.",
    "dip ratio": "How far a car slows down, divided by how far the car ahead of it slows down.",
    "oscillation ratio": "How much a car's speed varies, divided by how much that of the car ahead varies.",
    "SHA-256": "A fingerprint of a file or a net. Equal fingerprints mean equal contents.",
}

# The columns that count runs. The other columns are metrics, which have their own descriptions.
COUNT_COLUMNS = {
    "passed": "How many runs passed, and out of how many.",
    "pass rate": "The share of the runs that passed, from 0 to 1.",
    "collisions": "How many runs ended in a collision.",
    "collision rate": "The share of the runs that ended in a collision, from 0 to 1.",
    "reference driver avoids": "How many of these collisions the reference driver avoids in the same case.",
    "pairs": "How many runs are compared. The two runs of a pair have the same case and the same seed.",
}

# What the line under the replay says, by the signal and by its value in a trace.
STATUS = {
    "acc_state": {
        "off": "The ACC is switched off.",
        "standby": "The ACC waits until the driver resumes it.",
        "speed-control": "The ACC drives at the set speed, or speeds up to it.",
        "following": "A vehicle ahead keeps the ego below the set speed.",
        "hold": "The ego is stationary, and will pull away when the lead does.",
    },
    "source": {
        "law": "The following law chooses the pedal.",
        "set-speed": "The ego must not drive faster than the set speed.",
        "bend": "The ego slows down for a bend.",
        "lead-unseen": "The radar has lost a near lead, so the ego does not speed up.",
        "stop": "The ego comes to a stop behind a stationary vehicle.",
        "caution": "The ego slows down for a track that may be in its path.",
        "accel-limit": "A comfort limit keeps the ego from speeding up faster.",
        "braking-limit": "A comfort limit allows only as much braking as is needed.",
        "jerk-limit": "A comfort limit lets the braking build up gradually.",
        "supervisor": "A safety rule overrides the following law.",
        "driver": "The driver works the pedals.",
    },
    "reason": {
        "ttc": "A collision is very near, so the supervisor brakes fully.",
        "stop-short": "The supervisor brakes hard enough to stop behind the obstacle.",
        "too-near": "The clearance is too small, so the supervisor slows the ego down.",
        "standstill": "The supervisor holds the brake until the lead pulls away.",
        "stale-radar": "The radar sends no new data, so the supervisor does not let the ego speed up.",
        "not-finite": "The controller gave no valid number, so the supervisor brakes.",
        "out-of-range": "A net was not trained for this situation, so the ego may not speed up.",
    },
    "takeover": {
        "radar": "The radar sends no data.",
        "braking": "The situation needs harder braking than an ACC is meant to give.",
        "fault": "The controller gave no valid number.",
    },
}


def terms_in(texts: Iterable[str]) -> dict[str, str]:
    """The terms in the texts, and those that their explanations use. nn does not match nn-mpc."""
    text = " ".join(texts).lower()
    found: dict[str, str] = {}
    while new := {
        term: meaning
        for term, meaning in _TERMS.items()
        if term not in found
        and re.search(rf"\b{re.escape(term.partition(' (')[0].lower())}s?\b(?!-mpc)", text)
    }:
        found |= new
        text = " ".join(new.values()).lower()
    return dict(sorted(found.items(), key=lambda item: item[0].lower()))
