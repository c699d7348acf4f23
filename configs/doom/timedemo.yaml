include: draws.yaml
description: Asks whether the demo takes the same draws in every run. Doom writes no save to compare.
outputs: [{events: [play.P_Random, play.P_SubRandom]}]
tick: tic
