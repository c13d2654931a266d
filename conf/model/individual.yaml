names: [individual]
