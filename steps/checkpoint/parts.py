"""Tells by a value's dotted key which part of a checkpoint it is. $KEY_model and so on replace the usual names."""
from __future__ import annotations

import os
import re

SETTINGS = r"(^|\.)(args|cfg|config|ds_config|hparams|hyper_parameters|loops|callbacks|training_args)\."
# Searched for in each value's dotted path, in this order; the first that is found decides.
PARTS = {
    "schedule": r"(^|\.)(lr_?|opt_param_)?schedul(e|er)s?(_state(_dict)?|_\d+)?(\.|$)",
    "optimizer": r"(^\.?opt|(^|\.)(optim|optimi[sz]ers?|distrib_optim|[^.]*_optim_states))(_states?(_dict)?|_\d+)?\.",
    "model": r"(^|\.)((pytorch_)?model(\d*|_state(_dict)?|-\d+-of-\d+)|module|net|state_dict)\.|weight$",
    "step": r"(^|\.)((global_|train_)?steps?|iteration|iter_num)$",
}
OWN_NAMES = {part: re.compile(os.environ["KEY_" + part]) for part in PARTS if os.environ.get("KEY_" + part)}
USUAL_NAMES = {"": re.compile(SETTINGS), **{part: re.compile(PARTS[part]) for part in PARTS if part not in OWN_NAMES}}


def part_of(key: str) -> str:
    """Empty for a setting, and for whatever else is no part."""
    for names in (OWN_NAMES, USUAL_NAMES):
        for part, pattern in names.items():
            if pattern.search(key):
                return part
    return ""
