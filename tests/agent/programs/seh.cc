// Methods as Visual C++ compiles them, left by a fault that `__except` catches. On x86 the x87 unit is in single precision.
extern "C" int printf(const char *, ...);
extern "C" char __ImageBase;
extern "C" { int _fltused; }

#define WHOLE __attribute__((noinline))

struct Dice {
  unsigned state;
  volatile int *pointer;
  WHOLE float roll(int sides) { return (state = state * 69069 + sides) / 3.0f; }
  WHOLE int turn(int id) { return roll(id) + *pointer + roll(id); }
  WHOLE int guarded(int id) {
    __try {
      return turn(id);
    } __finally {
      roll(100);
    }
  }
};

template <class Method> void locate(const char *name, Method method) {
  printf("at %s %#x\n", name, (unsigned)(*(char **)&method - &__ImageBase));
}

WHOLE int play(Dice *dice, int id) {
  __try {
    return dice->guarded(id);
  } __except (1) {
    return dice->roll(200) > 0;
  }
}

int main() {
  unsigned short control = 0x7f;
  if (sizeof(void *) == 4) __asm__ volatile("fldcw %0" : : "m"(control));
  locate("roll", &Dice::roll), locate("turn", &Dice::turn), locate("guarded", &Dice::guarded);
  int zero = 0;
  Dice dice = {1};
  for (int id = 1; id != 4; id++) {
    dice.pointer = id == 2 ? 0 : &zero;
    int result = play(&dice, id);
    printf("rolled %d %.9g\n", result, dice.roll(300));
  }
}
