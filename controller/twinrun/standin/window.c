/* The stand-in game: its plain window, which draws with GDI and takes its input from messages. */
#if defined _WIN32 && !defined DIRECT3D
#include "screens.h"

static StrategyApp *app;

static void box(void *canvas, RECT place, COLORREF colour, const char *text) {
    SetBkMode(canvas, TRANSPARENT);
    SetDCBrushColor(canvas, colour);
    FillRect(canvas, &place, GetStockObject(DC_BRUSH));
    DrawTextA(canvas, text, -1, &place, DT_CENTER | DT_VCENTER | DT_SINGLELINE | DT_NOPREFIX);
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM wparam, LPARAM lparam) {
    PAINTSTRUCT painting;
    switch (message) {
    case WM_PAINT:
        Screens_Paint(app, box, BeginPaint(window, &painting));
        EndPaint(window, &painting);
        return 0;
    case WM_DESTROY: PostQuitMessage(0); return 0;
    case WM_LBUTTONDOWN: Screens_Click(app, (POINT){(short)LOWORD(lparam), (short)HIWORD(lparam)}); break;
    case WM_KEYDOWN:
        if (!(HIWORD(lparam) & KF_REPEAT)) Screens_Press(app, LOBYTE(HIWORD(lparam)));
        break;
    default: return DefWindowProcA(window, message, wparam, lparam);
    }
    InvalidateRect(window, NULL, FALSE);
    return 0;
}

void Window_Run(StrategyApp *running) {
    app = running;
    Screens_OpenWindow(on_message, WIDTH, HEIGHT);
    Say("ready");
    for (MSG message; GetMessageA(&message, NULL, 0, 0) > 0;) DispatchMessageA(&message);
}
#endif
