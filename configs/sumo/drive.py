"""Drives three cars down a road in SUMO. Prints where each is every second, and writes who arrived first."""

import json
from pathlib import Path

import libsumo

libsumo.start(
    [
        "sumo",
        "-n",
        "road.net.xml",
        "-r",
        "cars.rou.xml",
        "--random",
        "--xml-validation=never",
        "--no-step-log",
    ]
)
arrived = []
while libsumo.simulation.getMinExpectedNumber():
    libsumo.simulationStep()
    arrived += libsumo.simulation.getArrivedIDList()
    print({car: libsumo.vehicle.getLanePosition(car) for car in libsumo.vehicle.getIDList()})
libsumo.close()
Path("result.json").write_text(json.dumps({"winner": arrived[0]}))
