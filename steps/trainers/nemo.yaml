# NeMo 2.
signal: TERM
afterwards: quits
needs: NeMo saves on a signal only when the trainer has a PreemptionCallback.
commands:
  - '\bnemo llm\b'
  - '\bexp_manager\.'
  - '^(from|import) nemo\b'
checkpoint:
  pattern: ["*-last", "*-last.ckpt"]
  picks: newest
  incomplete: ["../{stem}-unfinished"]
  skips_incomplete: true # it deletes such a checkpoint at start-up
log:
  form: nemo
