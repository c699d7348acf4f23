/* The stand-in game: its window as a game has one. Each frame reads the clock, polls the input and draws anew. */
#ifdef DIRECT3D
#include "direct_input.h"

#include <d3d9.h>
#include <time.h>

enum { FRAME_MILLISECONDS = 16, CURSOR = 4 };

u32 g_FramePause;

static IDirect3DDevice9 *device;
static D3DPRESENT_PARAMETERS display = {.Windowed = TRUE, .SwapEffect = D3DSWAPEFFECT_DISCARD};
static const RECT star = {620, 460, 630, 470};

/* Clearing a rectangle needs no shader, which would take long to compile without a graphics card. */
static void box(void *canvas, RECT place, COLORREF colour, const char *text) {
    D3DRECT shrunk = {place.left / SHRINK, place.top / SHRINK, place.right / SHRINK, place.bottom / SHRINK};
    D3DCOLOR fill = D3DCOLOR_XRGB(GetRValue(colour), GetGValue(colour), GetBValue(colour));
    IDirect3DDevice9_Clear((IDirect3DDevice9 *)canvas, 1, &shrunk, D3DCLEAR_TARGET, fill, 1, 0);
}

/* The star twinkles by the clock and by `rand`. Both look like a seed's source, and neither reaches a save. */
static void draw(const StrategyApp *app) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    LONG x = g_Cursor.x * SHRINK, y = g_Cursor.y * SHRINK;
    IDirect3DDevice9_BeginScene(device);
    Screens_Paint(app, box, device);
    box(device, star, RGB(255, now.LowPart >> 16, rand()), "");
    box(device, (RECT){x, y, x + CURSOR * SHRINK, y + CURSOR * SHRINK}, RGB(255, 0, 0), "");
    IDirect3DDevice9_EndScene(device);
    if (IDirect3DDevice9_Present(device, NULL, NULL, NULL, NULL) == D3DERR_DEVICELOST)
        IDirect3DDevice9_Reset(device, &display);
}

/* Returns false when the player has quit. */
static bool play_frame(StrategyApp *app) {
    DWORD began = timeGetTime();
    for (MSG message; PeekMessageA(&message, NULL, 0, 0, PM_REMOVE);) {
        if (message.message == WM_QUIT) return false;
        DispatchMessageA(&message);
    }
    DirectInput_Poll(app);
    draw(app);
    DWORD spent = timeGetTime() - began;
    Pause(g_FramePause + (spent < FRAME_MILLISECONDS ? FRAME_MILLISECONDS - spent : 0));
    return true;
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM wparam, LPARAM lparam) {
    if (message == WM_DESTROY) PostQuitMessage(0);
    return DefWindowProcA(window, message, wparam, lparam);
}

void Direct3D_Open(void) {
    srand(_time32(NULL));
    HWND window = Screens_OpenWindow(on_message, WIDTH / SHRINK, HEIGHT / SHRINK);
    IDirect3D9 *direct3d = Direct3DCreate9(D3D_SDK_VERSION);
    if (!direct3d || FAILED(IDirect3D9_CreateDevice(direct3d, D3DADAPTER_DEFAULT, D3DDEVTYPE_HAL, window,
                                                    D3DCREATE_SOFTWARE_VERTEXPROCESSING, &display, &device)))
        Fail("Direct3D 9 has no device to draw with");
    DirectInput_Open(window);
}

void Direct3D_PlayFrames(StrategyApp *app, int count) {
    while (count--) play_frame(app);
}

void Window_Run(StrategyApp *app) {
    Say("ready");
    while (play_frame(app)) continue;
}
#endif
