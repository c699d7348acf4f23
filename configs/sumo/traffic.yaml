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
    algorithm: mt19937 # GCC's std::mt19937, on 64 bits.
    object: arg0
    state: 0
    word_size: 8
    index: 4992
    draws:
      rand: {at: _ZN10RandHelper4randEP7SumoRNG, words: 1} # RandHelper::rand(SumoRNG*)
sweep:
  outcome: {winner: {leaf: /winner, file: result.json}}
  declared: [car.0, car.1, car.2]
