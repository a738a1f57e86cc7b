# Any job that has no handler, and saves every so many steps.
signal: none
checkpoint:
  pattern: step-*
  picks: unknown
