# torchtitan.
signal: none
commands: ['\btorchtitan[./]train\b', '--job\.config[_-]file\b']
checkpoint:
  pattern: step-{number}
  picks: highest_number
  complete: [".metadata|model.safetensors.index.json"]
  skips_incomplete: true
log:
  form: torchtitan
