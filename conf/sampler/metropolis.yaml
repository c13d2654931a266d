name: metropolis
