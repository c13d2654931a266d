name: ep
