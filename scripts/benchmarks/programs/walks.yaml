command: [./walks, "${size}"]
inputs: [walks]
outputs: [before.json, after.json]
vars: {size: 1}
hooks:
  seat: {at: seat, fields: {player: arg0, seed: arg1}}
  apply:
    at: apply
    fields:
      blocks:
        type: Block
        walk:
          start: arg0
          compiler: 2012
          container: vector
          size: 56
          words: 14
          members:
            route: {at: 32, container: vector, size: 4}
layouts:
  Block:
    key: id
    fields:
      gate: bool
      id: u32
      place: {type: f32, count: 3}
      junk: {type: u32, noise: true}
      owner: ptr
      route: {type: vector, of: u32}
commands:
  hook: apply
  field: blocks
  order: [gate, route]
  counter: {leaf: /count, before: before.json, after: after.json, turn: 0, costs: {gate: 1}}
