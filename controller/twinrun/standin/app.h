/* The stand-in game: what a player can do, whichever way it is driven. */
#pragma once

#include "ai.h"

typedef struct {
    bool loaded;
    StrategySim sim;
    RNG *unidentified;
    StrategyClient *clients[PLAYERS]; /* By slot. The human has none. */
} StrategyApp;

METHOD void Application_Initialize(StrategyApp *self);
METHOD void StrategyApp_LoadGame(StrategyApp *self, const char *name);
METHOD void StrategyApp_EndTurn(StrategyApp *self);
METHOD void StrategyApp_QuitToMenu(StrategyApp *self);
void StrategyApp_WriteStartingSaves(StrategyApp *self);

#ifdef _WIN32
void Window_Run(StrategyApp *app);
#endif

#ifdef DIRECT3D
extern u32 g_FramePause;
extern bool g_ExclusiveMouse;
void Direct3D_Open(void);
void Direct3D_PlayFrames(StrategyApp *app, int count);
#endif
