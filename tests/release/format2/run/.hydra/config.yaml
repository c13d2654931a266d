experiment:
  name: curves
  title: Learning curves
data:
  name: file
  part: null
  references: true
  path: numbers.csv
  task: null
  levels: null
  label_range:
  - 0.0
  - 5.0
  columns: {}
  key: null
  key_sheet: null
  labels: []
  missing: []
  sheet: null
  encoding: null
features:
  name: null
  columns:
  - overlap
  encoder: sentence-transformers/all-MiniLM-L6-v2
  cross_encoder: null
  vectors: null
  parser: null
  functions: {}
model:
  names:
  - adaptive
  - global
  - individual
prior:
  name: weak
  standardize: null
  question_level: null
  text_effect: null
  bias_scale: null
  weight_scale: null
  logit_bias_scale: null
  logit_weight_scale: null
  scale_log_sd: null
  bias_spread: null
  weight_spread: null
  logit_bias_spread: null
  logit_weight_spread: null
  spread_log_sd: null
  pass_fail_spread: null
  noise: null
  noise_log_sd: null
  noise_scatter: null
  noise_floor: null
  amplitude: null
  amplitude_log_sd: null
  amplitude_scatter: null
  text_sharpness: null
  text_rank: null
  text_bands: null
  extrapolation: null
  no_reference_deviation: null
  length_weight: null
  typicality_weight: null
  coverage_weight: null
  severity: null
  grader_noise: null
  grader_noise_log_sd: null
  outlier_chance: null
  outlier_widening: null
  pretrained_widening: null
  pretrained_log_sd: null
  peers: null
  max_scale: null
  max_noise: null
likelihood:
  name: auto
sampler:
  name: gibbs
  chains: 2
  warmup: null
  draws: 20
  target_accept: null
  max_tree_depth: null
  kernel: {}
step: null
train_sizes:
- 10
splits: 2
seed: 2016
device: cpu
log_likelihood: false
