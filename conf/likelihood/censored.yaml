name: censored
