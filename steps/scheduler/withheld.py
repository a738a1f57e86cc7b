"""Keeps the secrets in a batch script or a manifest on the host. The record has @withheld:NAME@ in their place."""

import re
from typing import Any, Dict, Mapping

SECRET_NAME = re.compile(
    r"(?i)(.*_)?(\w*TOKEN|\w*KEY|SECRETS?|PASS|\w*PASSW\w+|CREDENTIALS?|AUTH|PAT|WEBHOOK|DSN)(_.*)?")
# NAME=value, and an option with its value.
SETTING = re.compile(r"""\b([A-Za-z]\w*)=(?=["']?([^\s"',;]+))|--([a-z][\w-]*)[= ]+(?=["']?([^\s"',;]+))""")
IN_JSON = re.compile(r"""["']([A-Za-z][\w-]*)\\?["'] *: *\\?["']([^\s"'\\]+)""")
BY_FORM = {name: re.compile(form) for name, form in {
    "URL_PASSWORD": r"://[^/\s:@]*:([^/\s@$]{6,})@",
    "URL_SIGNATURE": r"(?i)[?&](?:sig|[\w-]*signature|\w*token)=([^\s&\"'$]{16,})",
    "BEARER_TOKEN": r"\b(?:Bearer|Authorization: *\w+) +([\w.~+/=-]{16,})",
    "HF_TOKEN": r"\b(hf_[A-Za-z0-9]{30,})",
    "GITHUB_TOKEN": r"\b(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,})",
    "WANDB_API_KEY": r"\bwandb login\b.* ([0-9a-f]{40})\b"}.items()}
PLACEHOLDER = re.compile(r"@withheld:(\w+)@")


def looks_secret(name: str, value: str) -> bool:
    """A name alone does not tell: --eos_token and DATA_KEY hold ordinary words, and HF_TOKEN_PATH a path."""
    if not SECRET_NAME.fullmatch(name) or re.search(r"^[/.~-]|[$`<{]", value):
        return False
    if re.search(r"(?i)PASSW|SECRET|PASS$|(API|ACCESS|AUTH)_?(KEY|TOKEN)$", name):
        return len(value) >= 8
    return len(value) >= 20 and bool(re.search(r"\d|[A-Z]", value))


def secrets_in(text: str) -> Dict[str, str]:
    """By name. A second value of one name is NAME_2."""
    settings = ((found[1] or found[3].upper().replace("-", "_"), found[2] or found[4])
                for found in SETTING.finditer(text))
    in_json = ((name.upper().replace("-", "_"), value) for name, value in IN_JSON.findall(text))
    named = [(name, value) for name, value in (*settings, *in_json) if looks_secret(name, value)]
    named += [(name, value) for name, form in BY_FORM.items() for value in form.findall(text)]
    secrets: Dict[str, str] = {}
    for name, value in named:
        if value not in secrets.values():
            names = (name if number == 1 else f"{name}_{number}" for number in range(1, len(secrets) + 2))
            secrets[next(one for one in names if one not in secrets)] = value
    return secrets


def withhold(report: Any, secrets: Mapping[str, str]) -> Any:
    """From every text in a tree of JSON."""
    if isinstance(report, dict):
        return {key: withhold(value, secrets) for key, value in report.items()}
    if isinstance(report, list):
        return [withhold(value, secrets) for value in report]
    if not isinstance(report, str) or not secrets:
        return report
    names = {value: name for name, value in secrets.items()}
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(values, lambda found: f"@withheld:{names[found[0]]}@", report)


def restore(text: str, secrets: Mapping[str, str]) -> str:
    missing = sorted(set(PLACEHOLDER.findall(text)) - set(secrets))
    if missing:
        raise OSError(f"the secret {', '.join(missing)} was not recorded: give it in `environment`")
    return PLACEHOLDER.sub(lambda found: secrets[found[1]], text)
