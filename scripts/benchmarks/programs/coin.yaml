command: [./coin, "${turns}", "${side}", "${folder}"]
inputs: [coin]
vars: {turns: 10, side: 0, folder: unused}
hooks: {play: play}
