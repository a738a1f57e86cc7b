"""Medians, and how they stand to their targets."""

import statistics


def median_of(repetitions, trial):
    return statistics.median(trial() for _ in range(repetitions))


def judge(claim, value, at_least=None, at_most=None):
    holds = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    print(f"  {claim}: {value:.2f} (target: {target}; {'met' if holds else 'MISSED'})")
