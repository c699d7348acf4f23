# Where a Linux process gets what differs from one process to the next. catalogue.py explains the keys.
libraries: '^(libc[.-]|libpthread|ld-)'
pointer_size: 8
sources:
  # Random bytes
  getrandom: {kind: random, at: getrandom, fields: {bytes: &filled {bytes: arg0, size: arg1, limit: 256, when: exit}}}
  getentropy: {kind: random, at: getentropy, fields: {bytes: *filled}}
  arc4random_buf: {kind: random, at: arc4random_buf, fields: {bytes: *filled}}
  arc4random: {kind: random, at: arc4random, fields: {number: ret}}
  dev_urandom:
    kind: random
    at: read
    only: {is_random(arg0): 1}
    fields: {bytes: {bytes: arg1, size: ret, limit: 256}}
  SYS_getrandom_x86_64:
    kind: random
    machine: x86_64
    at: syscall
    only: {arg0: 318}
    fields: {bytes: &by_syscall {bytes: arg1, size: arg2, limit: 256, when: exit}}
  SYS_getrandom_aarch64: {kind: random, machine: aarch64, at: syscall, only: {arg0: 278}, fields: {bytes: *by_syscall}}

  # Clocks and counters
  time: {kind: clock, tick: 1, at: time, fields: {now: ret as i64, stored: {value: i64(arg0), when: exit}}}
  gettimeofday: {kind: clock, tick: 1, at: gettimeofday, fields: {now: &first {bytes: arg0, size: 16, type: i64, when: exit}}}
  timespec_get: {kind: clock, tick: 1, at: timespec_get, fields: {now: *first}}
  CLOCK_REALTIME: &clock
    kind: clock
    tick: 1
    at: clock_gettime
    only: {arg0: 0}
    fields: {now: {bytes: arg1, size: 16, type: i64, when: exit}}
  CLOCK_MONOTONIC: {<<: *clock, only: {arg0: 1}}
  CLOCK_PROCESS_CPUTIME_ID: {<<: *clock, only: {arg0: 2}}
  CLOCK_THREAD_CPUTIME_ID: {<<: *clock, only: {arg0: 3}}
  CLOCK_MONOTONIC_RAW: {<<: *clock, only: {arg0: 4}}
  CLOCK_REALTIME_COARSE: {<<: *clock, only: {arg0: 5}}
  CLOCK_MONOTONIC_COARSE: {<<: *clock, only: {arg0: 6}}
  CLOCK_BOOTTIME: {<<: *clock, only: {arg0: 7}}
  clock: {kind: clock, tick: 1000000, at: clock, fields: {now: ret as i64}}
  times:
    kind: clock
    tick: 100
    at: times
    fields: {now: ret as i64, spent: {bytes: arg0, size: 32, type: i64, when: exit}}
  getrusage: {kind: clock, tick: 1, at: getrusage, fields: {usage: {bytes: arg1, size: 144, type: i64, when: exit}}}

  # Ids. The kernel gives out none above 4,194,304, so a signal sent to a pinned one reaches nobody.
  getpid: {kind: process, at: getpid, value: 5000000, fields: {id: ret}}
  getppid: {kind: process, at: getppid, value: 5000001, fields: {id: ret}}
  gettid: {kind: thread, at: gettid, value: 5000000, fields: {id: ret}}

  # The C library's generators, whose draws follow from their seeds. `srand` is another name of `srandom`.
  srand: {kind: seed, at: srand, fields: {seed: arg0}}
  srand48: {kind: seed, at: srand48, fields: {seed: arg0}}
  initstate: {kind: seed, at: initstate, fields: {seed: arg0}}
