experiment:
  name: curves
  title: Learning curves
data:
  name: file
  path: numbers.csv
  task: null
  levels: null
  label_range:
  - 0.0
  - 5.0
features:
  name: null
  columns:
  - overlap
  encoder: sentence-transformers/all-MiniLM-L6-v2
  cross_encoder: null
  vectors: null
  parser: null
model:
  names:
  - adaptive
  - global
  - individual
prior:
  name: weak
  max_scale: null
sampler:
  name: gibbs
  chains: 2
  warmup: null
  draws: 20
train_sizes:
- 10
- 20
splits: 2
seed: 2016
device: cpu
log_likelihood: false
