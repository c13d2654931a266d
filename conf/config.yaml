# With no overrides: learning curves on the embedded example. docs/configs.md describes every key.
defaults:
  - schema
  - _self_
  - data: example
  - features: null  # `encoder`, unless the data or the experiment has a choice of its own
  - model: all
  - prior: shipped
  - sampler: gibbs
  - experiment: null

seed: 2016
device: cpu
log_likelihood: false

hydra:
  run:
    dir: runs/${now:%Y-%m-%d_%H-%M-%S}
  sweep:
    # The same command finds the same folder, and runs only what is missing there.
    dir: runs/sweep-${overrides_digest:${hydra.overrides.task}}
  job:
    name: stsjax
    chdir: false
  help:
    app_name: stsjax run
