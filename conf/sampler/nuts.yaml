name: nuts
