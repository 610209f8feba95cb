replicas: 2
widgets:
  first:
    colour: green
