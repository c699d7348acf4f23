// Puts the x87 unit in single precision, as Direct3D 9 does, and keeps its containers where that cannot count.
#include <stdio.h>
#include <windows.h>

#define EXPORT __declspec(dllexport)

typedef struct Node { struct Node *next, *previous; int value; } Node;
typedef struct { int *first, *last, *end; Node *head; int count; } Holder;

volatile long double one = 1, three = 3;
EXPORT float third(Holder *holder, int times) { return times * one / three; }

int main(void) {
  unsigned short mode = 0x7f;
  __asm__ volatile("fldcw %0" : : "m"(mode));
  char *high = VirtualAlloc((void *)0x9abc0000, 1 << 16, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
  int *words = (int *)(high + 0x1234);
  Node *nodes = (Node *)(high + 0x4564);
  Holder *holder = (Holder *)(high + 0x7894);
  for (int i = 0; i < 3; i++) words[i] = 7 + i, nodes[i] = (Node){&nodes[(i + 1) % 3], &nodes[(i + 2) % 3], 10 * i};
  *holder = (Holder){words, words + 3, words + 3, nodes, 2};
  float drawn = third(holder, 1);
  __asm__ volatile("fnstcw %0" : "=m"(mode));
  printf("%.9f %.12f %x", drawn, (double)(one / three), mode);
}
