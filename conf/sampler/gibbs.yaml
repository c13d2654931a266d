name: gibbs
