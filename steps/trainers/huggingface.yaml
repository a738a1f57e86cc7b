# The Trainer of HuggingFace Transformers.
signal: TERM
afterwards: quits
needs: The Trainer saves on a signal only with enable_jit_checkpoint=True.
commands:
  - '--enable[_-]jit[_-]checkpoint\b'
  - '--per[_-]device[_-]train[_-]batch[_-]size\b'
  - '^from (transformers|trl) import .*Trainer\b'
checkpoint:
  pattern: checkpoint-{number}
  picks: highest_number # without a look inside, so it does not pass over a partial one
  complete: [trainer_state.json]
  incomplete: [checkpoint-is-incomplete.txt]
  folder_flags: [--output_dir, --output-dir]
log:
  form: huggingface
