description: Wine's Minesweeper, which writes no file. Its board after a few clicks is the output.
command: ['C:\windows\syswow64\winemine.exe']
outputs: [{screenshot: board}]
timeout: 180
steps:
  - wait_window: WineMine
  - click: [29, 57]
  - click: [125, 57]
  - click: [77, 105]
  - click: [29, 153]
  - click: [125, 153]
  - click: [77, 57]
  - click: [77, 153]
  - {screenshot: board, region: [5, 33, 144, 144]} # The clock above the board is left out.
  - stop
hooks:
  seed: {at: srand, fields: {seed: arg0}, pin: seed}
