# Your own NumPyro kernel. It is called with the model function, and with any other keys under `kernel`.
name: custom
kernel:
  _target_: numpyro.infer.NUTS
