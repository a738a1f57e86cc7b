# A loop around DeepSpeed's save_checkpoint. Under the HuggingFace Trainer, use that profile.
signal: none
commands: ['--deepspeed_config\b']
checkpoint:
  pattern: global_step{number}
  picks: tracked
  tracker: latest
