name: light
