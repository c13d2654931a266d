name: weak
