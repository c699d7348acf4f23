command: [./game]
inputs: [game]
outputs: [out.json]
hooks:
  seed: {at: seed, fields: {seed: arg0}, pin: seed}
  draw: {at: draw, fields: {bound: arg0, value: ret}}
engine:
  command: [./game, "${original.seeds}"]
