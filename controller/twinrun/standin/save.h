/* The stand-in game: saves. A name without a slash means a file in the saves' folder. */
#pragma once

#include "sim.h"

#define SAVES "SavedGames"

void Save_Read(StrategySim *sim, const char *name);
void Save_Write(StrategySim *sim, const char *name, u32 code_checksum);
