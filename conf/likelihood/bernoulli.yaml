name: bernoulli
