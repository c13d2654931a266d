# With no overrides: learning curves on the embedded example. docs/reference/configs.md describes every key.
defaults:
  - schema
  - _self_
  - data: example
  - features: null  # `meaning`, unless the data or the experiment has a choice of its own
  - sampler: gibbs  # `auto` under model=custom
  - model: all
  - prior: shipped
  - likelihood: auto
  - experiment: null

step: null  # between two grades, in each question's own points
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
  hydra_logging:
    handlers:
      console:
        stream: ext://sys.stderr
  job_logging:
    root:
      level: WARNING
    handlers:
      console:
        stream: ext://sys.stderr
  help:
    template: |
      usage: stsjax run [KEY=VALUE ...] [-m] [--cfg job] [--config-dir FOLDER]

      Run an experiment, and write its tables, posterior and report under runs/.

        stsjax run                                     the embedded example
        stsjax run experiment=paper_da                 one of the paper's results
        stsjax run data=file data.path=pairs.csv       learning curves on your own pairs
        stsjax run -m seed=1,2 hydra/launcher=joblib   a sweep; on a cluster, slurm_cpu or slurm_gpu

      Groups, chosen with GROUP=OPTION:

      $APP_CONFIG_GROUPS
      Keys, set with KEY=VALUE, as in sampler.draws=2000:

      $CONFIG
