names: [global]
