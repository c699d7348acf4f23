# Where a Windows process gets what differs from one process to the next. catalogue.py explains the keys.
# Each C library has its own copy of a function, and `*!name` stands for them all.
sources:
  # Random bytes
  RtlGenRandom:
    kind: random
    at: advapi32.dll!SystemFunction036
    fields: {bytes: {bytes: arg0, size: arg1, limit: 256, when: exit}}
  ProcessPrng:
    kind: random
    at: bcryptprimitives.dll!ProcessPrng
    fields: {bytes: {bytes: arg0, size: arg1, limit: 256, when: exit}}
  BCryptGenRandom:
    kind: random
    at: bcrypt.dll!BCryptGenRandom
    fields: {bytes: {bytes: arg1, size: arg2, limit: 256, when: exit}}
  CryptGenRandom:
    kind: random
    at: advapi32.dll!CryptGenRandom
    fields: {bytes: {bytes: arg2, size: arg1, limit: 256, when: exit}}
  rand_s: {kind: random, at: '*!rand_s', fields: {number: {value: u32(arg0), when: exit}}}

  # Clocks and counters. The counter's rate is the machine's; 10 MHz is usual, and any other only changes the step.
  QueryPerformanceCounter:
    kind: clock
    tick: 10000000
    at: kernel32.dll!QueryPerformanceCounter
    fields: {now: &stored {value: i64(arg0), when: exit}}
  GetSystemTimeAsFileTime: {kind: clock, tick: 10000000, at: kernel32.dll!GetSystemTimeAsFileTime, fields: {now: *stored}}
  GetSystemTimePreciseAsFileTime:
    {kind: clock, tick: 10000000, at: kernel32.dll!GetSystemTimePreciseAsFileTime, fields: {now: *stored}}
  GetTickCount: {kind: clock, tick: 1000, at: kernel32.dll!GetTickCount, fields: {now: ret}}
  GetTickCount64: {kind: clock, tick: 1000, at: kernel32.dll!GetTickCount64, fields: {now: ret as u64}}
  timeGetTime: {kind: clock, tick: 1000, at: winmm.dll!timeGetTime, fields: {now: ret}}
  _time32: {kind: clock, tick: 1, at: '*!_time32', fields: {now: ret as i32, stored: {value: i32(arg0), when: exit}}}
  _time64: {kind: clock, tick: 1, at: '*!_time64', fields: {now: ret as i64, stored: *stored}}
  clock: {kind: clock, tick: 1000, at: '*!clock', fields: {now: ret as i32}}
  # These only wrap a function above. They are watched so that the caller is the program, and not its C or C++ library.
  _ftime64: {kind: clock, tick: 1, at: '*!_ftime64', fields: {now: &timeb {bytes: arg0, size: 16, type: i64, when: exit}}}
  _ftime64_s: {kind: clock, tick: 1, at: '*!_ftime64_s', fields: {now: *timeb}}
  _Xtime_get_ticks: {kind: clock, tick: 10000000, at: '*!_Xtime_get_ticks', fields: {now: ret as i64}}
  _Query_perf_counter: {kind: clock, tick: 10000000, at: '*!_Query_perf_counter', fields: {now: ret as i64}}
  # A calendar date cannot be counted on, so these stand still.
  GetSystemTime:
    kind: clock
    at: kernel32.dll!GetSystemTime
    fields: {now: &date {bytes: arg0, size: 16, type: u16, when: exit}}
  GetLocalTime: {kind: clock, at: kernel32.dll!GetLocalTime, fields: {now: *date}}

  # Ids are handles in a table of at most 2^24, four apart, so the pinned ones belong to nobody.
  GetCurrentProcessId: {kind: process, at: kernel32.dll!GetCurrentProcessId, value: 2000000000, fields: {id: ret}}
  _getpid: {kind: process, at: '*!_getpid', value: 2000000000, fields: {id: ret}}
  GetCurrentThreadId: {kind: thread, at: kernel32.dll!GetCurrentThreadId, value: 2000000004, fields: {id: ret}}

  # The C library's generator, whose draws follow from its seed.
  srand: {kind: seed, at: '*!srand', fields: {seed: arg0}}

allocators:
  malloc: {at: '*!malloc', size: arg0}

# No generator is among these, since the C libraries give each thread its own `rand`.
observers:
  CreateFileA: {does: open, at: kernel32.dll!CreateFileA, fields: {path: {string: arg0, type: cp1252}, file: ret as u32}}
  CreateFileW: {does: open, at: kernel32.dll!CreateFileW, fields: {path: {bytes: arg0, size: 1024}, file: ret as u32}}
  ReadFile:
    does: read
    at: kernel32.dll!ReadFile
    fields: {file: arg0 as u32, content: {hash: arg1, size: u32(arg3), when: exit}}
  CloseHandle: {does: close, at: kernel32.dll!CloseHandle, fields: &handle {file: arg0 as u32}}
  WriteFile: {does: write, at: kernel32.dll!WriteFile, fields: *handle}
  # Handles are multiples of four, so 1 can stand for standard output, as it does on Linux.
  printf: {does: write, at: '*!printf', fields: &stdout {file: 1}}
  puts: {does: write, at: '*!puts', fields: *stdout}
