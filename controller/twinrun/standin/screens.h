/* The stand-in game: its three screens, whichever way they are drawn. They are 640 by 480. */
#pragma once
#ifdef _WIN32
#include <windows.h>

#include "app.h"

enum { WIDTH = 640, HEIGHT = 480 };

/* Fills a rectangle, and writes the text in its middle if it can. */
typedef void Box(void *canvas, RECT place, COLORREF colour, const char *text);

void Screens_Paint(const StrategyApp *app, Box *box, void *canvas);
void Screens_Click(StrategyApp *app, POINT point);
void Screens_Press(StrategyApp *app, u8 scan_code);

/* Opens a window with the stand-in's title and this size inside. */
HWND Screens_OpenWindow(WNDPROC on_message, int width, int height);
#endif
