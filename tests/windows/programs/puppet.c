// A 32-bit program that does one thing, named by its first argument.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static HBRUSH colour;

// Reports what the window receives; a click turns it from blue to red.
static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM w, LPARAM l) {
  PAINTSTRUCT paint;
  switch (message) {
    case WM_KEYDOWN: printf("down %03x\n", (unsigned)(l >> 16) & 0x1ff); return 0;
    case WM_KEYUP: printf("up %03x\n", (unsigned)(l >> 16) & 0x1ff); return 0;
    case WM_CHAR:
      printf("char %x\n", (unsigned)w);
      if (w == VK_ESCAPE) PostQuitMessage(0);
      return 0;
    case WM_LBUTTONUP:
      printf("click %d %d\n", LOWORD(l), HIWORD(l));
      colour = CreateSolidBrush(RGB(200, 10, 20));
      InvalidateRect(window, NULL, FALSE);
      return 0;
    case WM_PAINT:
      BeginPaint(window, &paint);
      FillRect(paint.hdc, &(RECT){0, 0, 400, 300}, GetStockObject(WHITE_BRUSH));
      FillRect(paint.hdc, &(RECT){20, 30, 60, 50}, colour);
      EndPaint(window, &paint);
      return 0;
  }
  return DefWindowProcW(window, message, w, l);
}

static int show_window(void) {
  MSG message;
  colour = CreateSolidBrush(RGB(20, 10, 200));
  RegisterClassW(&(WNDCLASSW){.lpfnWndProc = on_message, .lpszClassName = L"puppet"});
  CreateWindowW(L"puppet", L"The Puppet", WS_OVERLAPPEDWINDOW | WS_VISIBLE, 150, 100, 400, 300, 0, 0, 0, 0);
  while (GetMessageW(&message, 0, 0, 0)) TranslateMessage(&message), DispatchMessageW(&message);
  return 0;
}

__declspec(dllexport) __attribute__((noinline, optnone)) int first(int value) { return value + 1; }
__declspec(dllexport) __attribute__((noinline, optnone)) void fault(volatile int *nowhere) { *nowhere = 1; }

static LONG CALLBACK recover(EXCEPTION_POINTERS *exception) {
  static int somewhere;
  CONTEXT *context = exception->ContextRecord;
  if (exception->ExceptionRecord->ExceptionCode != EXCEPTION_ACCESS_VIOLATION) return EXCEPTION_CONTINUE_SEARCH;
  context->Eax = context->Ecx = (DWORD)&somewhere;
  return EXCEPTION_CONTINUE_EXECUTION;
}

// Writes in two parts with a long pause, as a busy game does. A rename that is refused loses the save.
static void save(void) {
  FILE *file = fopen("game.tmp", "w");
  fputs("half", file);
  fflush(file);
  Sleep(2000);
  fputs(" whole", file);
  fclose(file);
  if (rename("game.tmp", "game.sav")) exit(1);
}

int main(int count, char **arguments) {
  const char *mode = arguments[1];
  setvbuf(stdout, NULL, _IONBF, 0);
  if (!strcmp(mode, "window")) return show_window();
  if (!strcmp(mode, "recover")) {
    AddVectoredExceptionHandler(1, recover);
    fault(NULL);
  }
  if (!strcmp(mode, "crash")) fault(NULL);
  if (!strcmp(mode, "save")) save();
  if (!strcmp(mode, "broker")) {
    puts("listening");
    for (int tries = 0; tries < 6000 && !RemoveDirectoryA("asked"); tries++) Sleep(100);
  }
  if (!strcmp(mode, "launch") || !strcmp(mode, "broker")) {
    PROCESS_INFORMATION child;
    char line[] = "puppet.exe play";
    CreateProcessA(0, line, 0, 0, 0, 0, 0, 0, &(STARTUPINFOA){sizeof(STARTUPINFOA)}, &child);
  }
  while (!strcmp(mode, "play") || !strcmp(mode, "save")) first(1), Sleep(100);
  return 0;
}
