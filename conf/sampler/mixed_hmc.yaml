name: mixed_hmc
