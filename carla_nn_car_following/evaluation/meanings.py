"""The metrics of a run by name, with what each means. `metrics.py` measures them."""

# Each text starts with a short noun phrase, and ", in UNIT" if the metric has one. Sentences may follow.
METRICS = {
    "mean_abs_gap_error": "the mean distance from the desired gap, in m. "
    "The desired gap is d0 + headway * speed. Only ticks with a lead count",
    "min_gap": "the minimum gap (centre to centre), in m. "
    "It is measured to the nearest vehicle in line with the ego. A vehicle beside the ego does not count",
    "min_ttc": "the minimum time to collision from the gap, in s. It is the gap divided by the closing speed",
    "mean_v_ego": "the ego's mean speed, in m/s",
    "collision": "whether the ego touched something. A collision ends the run",
    "impact_speed": "the relative speed in the collision, in m/s. It is 0 without a collision",
    "min_clearance": "the minimum clearance (bumper to bumper), in m. "
    "It is measured to the nearest vehicle in line with the ego",
    "min_ttc_bumper": "the minimum time to collision (TTC), in s. "
    "It is the clearance divided by the closing speed",
    "final_v_ego": "the ego's speed at the end, in m/s",
    "max_decel": "the ego's highest deceleration, in m/s². It is taken from the change of speed over 0.5 s",
    "rms_accel": "the root mean square (RMS) of the acceleration, in m/s². "
    "It is taken from the change of speed over 0.5 s",
    "rms_jerk": "the typical rate of change of acceleration, in m/s³. "
    "It is the RMS of the jerk over 0.5 s. A lower value means a smoother ride",
    "gap_rmse": "the typical error of the estimated gap, in m. It is the root mean square error (RMSE) over "
    "the ticks with a lead in radar range. The first 0.5 s after a change of lead are left out",
    "v_rel_rmse": "the typical error of the relative speed, in m/s. "
    "It is the RMSE of the estimate, over the same ticks as `gap_rmse`",
    "lead_missed_share": "the share of ticks with an undetected lead. It uses the same ticks as `gap_rmse`",
    "supervisor_share": "the share of ticks that the supervisor set. "
    "A tick counts if the supervisor lowered the pedal of a moving car",
    "clipped_share": "the share of ticks with a clipped input. Inputs are clipped to a net's range",
    "comfort_share": "the share of ticks within the comfort limits. The limits follow ISO 15622",
    "phantom_brakings": "the number of phantom brakings. The ego brakes at over 2 m/s² with no cause in the "
    "last 2 s. A bend, speeding, the driver and a scripted fault are causes. So is a road user on a "
    "collision course that is inside the desired gap, or under 6 s away, or the nearest one and closing or "
    "braking",
    "max_hesitation": "the longest hesitation, in s. "
    "The ego hesitates while the lead is faster and the ego does not speed up. At most 4 s are counted",
    "max_brake": "the highest brake pedal (0 to 1)",
    "min_clearance_at_rest": "the minimum clearance with the ego at rest, in m",
    "final_clearance": "the clearance at the end, in m",
    "final_gap_error": "the gap error at the end, in m. It is positive if the gap is larger than desired",
    "min_v_ego": "the ego's lowest speed, in m/s",
    "min_v_lead": "the lead's lowest speed, in m/s",
    "std_v_ego": "the standard deviation of the ego's speed, in m/s",
    "std_v_lead": "the standard deviation of the lead's speed, in m/s",
    "max_lane_offset": "the largest distance from the lane's centre, in m",
    "distance": "the distance driven, in m",
    "duration": "the time driven, in s",
    "max_accel": "the ego's highest acceleration, in m/s². It is taken from the change of speed over 0.5 s",
    "max_v_ego": "the ego's highest speed, in m/s",
    "min_time_gap": "the minimum time gap, in s. It is the clearance divided by the ego's speed, above 1 m/s",
    "max_lateral_accel": "the highest lateral acceleration, in m/s². "
    "It is the speed times the yaw rate over 0.5 s. A run fails if it exceeds the grip of the tyres",
    "max_tailgating": "the longest time of tailgating, in s. The ego tailgates at under half the desired "
    "clearance and a time gap under 0.8 s, while it drives above 3 m/s and within 1 m/s of the lead's "
    "speed. At most 4 s are counted",
    "max_staying_behind": "the longest time of staying behind, in s. "
    "The ego stays behind while it is far too slow without a reason. A run fails above 2.5 s",
    "final_staying_behind": "the time of staying behind at the end, in s. A run fails above 1 s",
    "pedal_travel": "the sum of all changes of the pedal. From full brake to full throttle counts as 2",
    "limit_share": "the share of ticks that a comfort limit set. "
    "A tick counts if a comfort limit, and not the following law, set the pedal of a moving car",
    "takeover_requests": "the number of requests that the driver take over",
    "lead_acquired_late": "the mean delay in detecting a new lead, in s. "
    "It runs from a new lead in radar range until the estimate is within 3 m or 5 % of that lead",
    "lead_released_late": "the mean delay in releasing a lead, in s. "
    "For this long, the estimate stays on a lead that has left the lane",
    "false_leads_per_km": "the number of false leads per km. "
    "A false lead is an object that is not in the ego's lane within 3 s before or after it is selected",
    "spacing_rmse": "the RMSE against the real follower's clearance, in m. It needs a recorded follower",
    "speed_rmse": "the RMSE against the real follower's speed, in m/s. It needs a recorded follower",
}


def meaning_of(metric: str) -> str:
    """A noun phrase, such as "the ego's mean speed"."""
    return _first_sentence(metric)[0]


def unit_of(metric: str) -> str:
    return _first_sentence(metric)[2]


def _first_sentence(metric: str) -> tuple[str, str, str]:
    return METRICS.get(metric, "").partition(". ")[0].partition(", in ")
