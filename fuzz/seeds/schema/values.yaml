name: web
ports: [80, 443]
mode: {kind: a}
