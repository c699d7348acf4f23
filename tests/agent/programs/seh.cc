// Methods as Visual C++ compiles them, and the ways to leave them. On x86 the x87 unit is in single precision.
extern "C" { int printf(const char *, ...), _setjmp(void *); [[noreturn]] void longjmp(void *, int); }
extern "C" char __ImageBase;
extern "C" { int _fltused; void __std_terminate() { __builtin_trap(); } }
void *type_info_table __asm__("??_7type_info@@6B@");
#pragma comment(linker, "/alternatename:_setjmp=__intrinsic_setjmp")

#define WHOLE __attribute__((noinline))

enum Route { RETURN = 1, FAULT, THROW, JUMP, FAULT_TWICE };
struct alignas(16) { char bytes[256]; } buffer;
volatile int *volatile nowhere;

struct Dice {
  volatile unsigned rolls;
  WHOLE float roll(int sides) {
    printf("roll %d %u\n", sides, ++rolls);
    return (rolls * 69069 + sides) / 3.0f;
  }

  struct LastRoll {
    Dice *dice;
    ~LastRoll() { dice->roll(50); }
  };
  WHOLE int leave(int route) {
    if (route == FAULT || route == FAULT_TWICE) return *nowhere;
    if (route == THROW) throw 1;
    if (route == JUMP) longjmp(&buffer, 1);
    return 0;
  }
  WHOLE int turn(int route) {
    LastRoll last = {this};
    int first = roll(route);
    return first + leave(route);
  }
  WHOLE int guarded(int route) {
    __try {
      return turn(route);
    } __finally {
      // No hook sees this count, so only the end of `turn` can tell that it came later.
      rolls += 1000;
      roll(100);
      if (route == FAULT_TWICE) leave(FAULT);
    }
  }
};

template <class Method> void locate(const char *name, Method method) {
  printf("at %s %#x\n", name, (unsigned)(*(char **)&method - &__ImageBase));
}

WHOLE int excepting(Dice *dice, int route) {
  __try {
    return dice->guarded(route);
  } __except (route != THROW) {
    return dice->roll(200) > 0;
  }
}

WHOLE int catching(Dice *dice, int route) {
  try {
    return excepting(dice, route);
  } catch (int) {
    return dice->roll(202) > 0;
  }
}

// It has no record of its own, so the target that `longjmp` unwinds to lies above it.
WHOLE int play(Dice *dice, int route) {
  if (_setjmp(&buffer)) return dice->roll(201) > 0;
  return catching(dice, route);
}

int main() {
  unsigned short control = 0x7f;
  if (sizeof(void *) == 4) __asm__ volatile("fldcw %0" : : "m"(control));
  locate("roll", &Dice::roll), locate("leave", &Dice::leave), locate("turn", &Dice::turn);
  locate("guarded", &Dice::guarded), locate("play", &play);
  for (int route = RETURN; route <= FAULT_TWICE; route++) {
    Dice dice = {0};
    int result = play(&dice, route);
    printf("rolled %d %.9g\n", result, dice.roll(300));
  }
}
