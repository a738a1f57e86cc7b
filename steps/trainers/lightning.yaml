# PyTorch Lightning under srun. On TERM it quits without saving.
signal: USR1
afterwards: requeues
needs: Lightning saves on a signal only when srun started it, and SLURMEnvironment's auto_requeue is on.
commands:
  - '--trainer\.[a-z_]+\b'
  - '^(from|import) (pytorch_)?lightning\b'
checkpoint:
  pattern: hpc_ckpt_{number}.ckpt # in default_root_dir; the number counts saves, not steps
  picks: highest_number
  require: [model, optimizer, step] # it saves a schedule whenever the model has one
  folder_flags: [--trainer.default_root_dir]
log:
  form: lightning
