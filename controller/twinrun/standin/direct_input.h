/* The stand-in game: the keyboard and the mouse, as a game that polls DirectInput sees them. */
#pragma once
#ifdef DIRECT3D
#include "screens.h"

/* The Direct3D window is so many times smaller than the screens, which keeps it quick without a graphics card. */
enum { SHRINK = 2 };

/* The game's own cursor, in the window's pixels. It adds up the mouse's moves, and ignores the system's pointer. */
extern POINT g_Cursor;

void DirectInput_Open(HWND window);

/* Acts on what is down now and was not at the last poll. A key that came and went in between is never seen. */
void DirectInput_Poll(StrategyApp *app);
#endif
