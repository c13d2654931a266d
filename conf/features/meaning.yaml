name: meaning
