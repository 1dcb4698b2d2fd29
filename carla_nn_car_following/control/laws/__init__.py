"""The following laws: each proposes a pedal or an acceleration."""
