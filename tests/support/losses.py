"""Each step's loss in full, as HuggingFace's Trainer keeps it in its checkpoints."""

import json


def trainer_states(folder):
    for state in folder.glob("checkpoints/checkpoint-*/trainer_state.json"):
        try:
            history = json.loads(state.read_text())["log_history"]
        except json.JSONDecodeError:  # it is being written
            continue
        yield from ((entry["step"], entry["loss"]) for entry in history if "loss" in entry)
