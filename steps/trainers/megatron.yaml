# Megatron-LM and its forks.
signal: TERM
afterwards: quits
needs: Megatron saves on a signal only when it is started with --exit-signal-handler.
commands:
  - '--exit-signal-handler\b'
  - '\bpretrain_(gpt|bert|t5|mamba|vlm)\.py\b'
  - '^from megatron\.training\b'
checkpoint:
  pattern: iter_{number}
  picks: tracked
  tracker: latest_checkpointed_iteration.txt
  # No marks: the tracker is written last, and only one of its formats has a metadata.json, which the reader asks for.
  folder_flags: [--save]
log:
  form: megatron
