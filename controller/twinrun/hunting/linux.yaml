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
  # The 16 random bytes that the kernel hands to the loader.
  AT_RANDOM: {kind: random, at: getauxval, only: {arg0: 25}, fields: {bytes: {bytes: ret, size: 16}}}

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

allocators:
  malloc: {at: malloc, size: arg0}
  aligned_alloc: {at: aligned_alloc, size: arg1}

observers:
  open: {does: open, at: open, fields: {path: {string: arg0}, file: ret as i32}}
  openat: {does: open, at: openat, fields: {path: {string: arg1}, file: ret as i32}}
  read: {does: read, at: read, fields: &read {file: arg0 as i32, content: {hash: arg1, size: ret}}}
  pread: {does: read, at: pread, fields: *read}
  close: {does: close, at: close, fields: &descriptor {file: arg0 as i32}}
  fclose: {does: close, at: __close_nocancel, fields: *descriptor}
  write: {does: write, at: write, fields: *descriptor}
  writev: {does: write, at: writev, fields: *descriptor}
  pwrite: {does: write, at: pwrite, fields: *descriptor}
  # A buffer hides who wrote. In the 64-bit GNU C library, a FILE has its descriptor at offset 112.
  printf: {does: write, at: printf, fields: &stdout {file: 1}}
  printf_chk: {does: write, at: __printf_chk, fields: *stdout}
  puts: {does: write, at: puts, fields: *stdout}
  putchar: {does: write, at: putchar, fields: *stdout}
  fprintf: {does: write, at: fprintf, fields: &first_stream {file: i32(arg0+112)}}
  fprintf_chk: {does: write, at: __fprintf_chk, fields: *first_stream}
  vfprintf: {does: write, at: vfprintf, fields: *first_stream}
  fputs: {does: write, at: fputs, fields: &second_stream {file: i32(arg1+112)}}
  fputc: {does: write, at: fputc, fields: *second_stream}
  fwrite: {does: write, at: fwrite, fields: {file: i32(arg3+112)}}
  rand: {does: draw, at: rand, generator: rand}
  random: {does: draw, at: random, generator: rand}
  drand48: {does: draw, at: drand48, generator: drand48}
  lrand48: {does: draw, at: lrand48, generator: drand48}
  mrand48: {does: draw, at: mrand48, generator: drand48}
