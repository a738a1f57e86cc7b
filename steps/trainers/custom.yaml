# A loop of your own, with the handler that docs/trainers.md shows.
signal: USR1
afterwards: waits
continue_signal: CONT
needs: See "A loop of your own" in docs/trainers.md for the lines that answer the signal.
checkpoint:
  pattern: step-*
  picks: unknown
