# Megatron-LM and its forks.
signal: TERM
afterwards: quits
needs: Megatron saves on a signal only when it is started with --exit-signal-handler.
commands: ['--exit-signal-handler\b', '\bpretrain_(gpt|bert|t5|mamba|vlm)\.py\b']
checkpoint:
  pattern: iter_{number}
  picks: tracked
  tracker: latest_checkpointed_iteration.txt
  # An asynchronous save writes metadata.json last. The older format has a folder for each rank in its place.
  complete: ["metadata.json|mp_rank_*"]
  folder_flags: [--save]
log:
  form: megatron
