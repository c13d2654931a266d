names: [adaptive]
