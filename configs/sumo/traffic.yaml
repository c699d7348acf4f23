description: Three cars in Debian's SUMO traffic simulator, whose `--random` seeds 71 generators from the clock.
command: [/usr/bin/python3, drive.py]
inputs: [drive.py, road.net.xml, cars.rou.xml]
outputs: [stdout, result.json]
hooks:
  init: _ZN10RandHelper8initRandEP7SumoRNGbi # RandHelper::initRand(SumoRNG*, bool, int)
  clock:
    at: time
    within: init
    fields: {seed: ret}
    pin: seed
generators:
  RNG:
    object: arg0
    index: 5000 # SUMO's own count of its draws, behind a std::mt19937 on 64 bits.
    draws:
      rand: {at: _ZN10RandHelper4randEP7SumoRNG, words: 1} # RandHelper::rand(SumoRNG*)
sweep:
  outcome: {winner: {leaf: /winner, file: result.json}}
  declared: [car.0, car.1, car.2]
