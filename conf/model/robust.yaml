names: [robust]
