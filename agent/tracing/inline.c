/*
 * Writes the machine code that Stalker puts between the program's instructions. It stores words and rows at a tracer's
 * cursors, and leaves every register and flag as it was. Each processor has the same few functions.
 */

enum { WORDS_FIELD = 0, ROWS_FIELD = WORD, CLOCK_FIELD = 2 * WORD, RETURN_FIELD = 3 * WORD, SP_FIELD = 4 * WORD };
enum { NO_CONDITION = -1 };

#ifdef HAVE_ARM64
typedef GumArm64Writer Writer;
# define WRITER_OF(output) (output)->writer.arm64
# define CODE_POSITION(writer) gum_arm64_writer_cur (writer)
# define TRACER_REGISTER(c) (c)->x[16]
# define CONTEXT_SP(context) (context)->sp
# define PUT(instruction) gum_arm64_writer_put_instruction (writer, instruction)

static void put_address (Writer *writer, guint32 reg, gsize address) {
  guint16 *parts = (guint16 *) &address;

  PUT (0xd2800000 | parts[0] << 5 | reg); /* movz */
  PUT (0xf2a00000 | parts[1] << 5 | reg); /* movk, lsl 16 */
  PUT (0xf2c00000 | parts[2] << 5 | reg); /* movk, lsl 32 */
}

/* With the tracer in x16, leaves one of its cursors in x17, and makes room there first if it is full. */
static void put_cursor (Writer *writer, guint32 field) {
  guint32 load = 0xf9400211 | field / 8 << 10; /* ldr x17, [x16, field] */

  PUT (load);
  PUT (0xd1400231 | tracing.bias >> 12 << 10); /* sub x17, x17, bias */
  PUT (0x92403e31); /* and x17, x17, 0xffff */
  PUT (0xb50000f1); /* cbnz x17, past the next six */
  PUT (0xf81f0ffe); /* str lr, [sp, -16]! */
  put_address (writer, 17, tracing.on_full);
  PUT (0xd63f0220); /* blr x17 */
  PUT (0xf84107fe); /* ldr lr, [sp], 16 */
  PUT (load);
}

static void put_row (Writer *writer, guint32 word) {
  put_cursor (writer, ROWS_FIELD);
  PUT (0xa9bf07e0); /* stp x0, x1, [sp, -16]! */
  if (word < RESULT) {
    PUT (0xa9008620); /* stp x0, x1, [x17, 8] */
    PUT (0xa9018e22); /* stp x2, x3, [x17, 24] */
  } else {
    PUT (0xf9000620); /* str x0, [x17, 8] */
  }
  PUT (0xfd001620); /* str d0, [x17, 40] */
  PUT (0x910083e0); /* add x0, sp, 32 */
  PUT (0xf9400a01); /* ldr x1, [x16, CLOCK_FIELD] */
  PUT (0xb9400021); /* ldr w1, [x1] */
  PUT (0x29000620); /* stp w0, w1, [x17] */
  PUT (0xa8c107e0); /* ldp x0, x1, [sp], 16 */
  PUT (0x9100c231); /* add x17, x17, 48 */
  PUT (0xf9000611); /* str x17, [x16, ROWS_FIELD] */
  PUT (0xf9400211); /* ldr x17, [x16, WORDS_FIELD] */
}

/* Writes code that records a word, with its row if it has one. The word also says whether `condition` holds. */
static void put_record (Writer *writer, Tracer *tracer, guint32 word, gint condition) {
  PUT (0xa9bf47f0); /* stp x16, x17, [sp, -16]! */
  put_address (writer, 16, (gsize) tracer);
  put_cursor (writer, WORDS_FIELD);
  if (HAS_ROW (word)) put_row (writer, word);
  PUT (0x91001231); /* add x17, x17, 4 */
  PUT (0xf9000211); /* str x17, [x16, WORDS_FIELD] */
  PUT (0x52800010 | (word & 0xffff) << 5); /* movz w16 */
  PUT (0x72a00010 | word >> 16 << 5); /* movk w16, lsl 16 */
  if (condition != NO_CONDITION) {
    PUT (0x54000040 | (condition ^ 1)); /* Skips the next unless the condition holds. */
    PUT (0x72a00010 | (word | CONDITION_HELD) >> 16 << 5);
  }
  PUT (0xb81fc230); /* stur w16, [x17, -4] */
  PUT (0xa8c147f0); /* ldp x16, x17, [sp], 16 */
}

/* Leaves Stalker. Use it only at a function's start or just after a call, where x16 is free. */
static void put_native_jump (Writer *writer, gsize target) {
  put_address (writer, 16, target);
  PUT (0xd61f0200); /* br x16 */
}

/* At a function's start, runs it outside Stalker. A return must follow. */
static void put_native_call (Writer *writer, Tracer *tracer, gsize function) {
  put_address (writer, 16, (gsize) tracer);
  PUT (0xf9000e1e); /* str lr, [x16, RETURN_FIELD] */
  put_address (writer, 16, function);
  PUT (0xd63f0200); /* blr x16 */
  put_address (writer, 16, (gsize) tracer);
  PUT (0xf9400e1e); /* ldr lr, [x16, RETURN_FIELD] */
}

static void put_native_return (Writer *writer) { PUT (0xd65f03c0); }

static void put_result_true (Writer *writer) { PUT (0xd2800020); /* mov x0, 1 */ }

static void make_return (cs_insn *instruction) {
  instruction->id = ARM64_INS_RET;
  instruction->detail->arm64.op_count = 0;
}

static gboolean is_call_at (const guint32 *code) { return *code >> 26 == 0x25 || (*code & 0xfeff0000) == 0xd63f0000; }

static gboolean is_call (const cs_insn *instruction) { return is_call_at ((const guint32 *) instruction->address); }

static gboolean follows_call (gsize address) { return is_call_at ((const guint32 *) address - 1); }

static gboolean is_branch (const cs_insn *instruction) {
  guint32 code = *(const guint32 *) instruction->address;

  return (code & 0x7c000000) == 0x14000000 || (code & 0x7c000000) == 0x34000000 || code >> 24 == 0x54 || code >> 25 == 0x6b;
}

/* Returns the condition by which an instruction such as `csel`, `cset` or `fcsel` chooses its result. */
static gint condition_of (const cs_insn *instruction) {
  guint32 code = *(const guint32 *) instruction->address, condition = code >> 12 & 15;
  gboolean selects = (code & 0x1fe00800) == 0x1a800000 || (code & 0xff200c00) == 0x1e200c00;

  return selects && condition < 14 ? condition : NO_CONDITION;
}

#else
typedef GumX86Writer Writer;
# define WRITER_OF(output) (output)->writer.x86
# define CODE_POSITION(writer) gum_x86_writer_cur (writer)
# define PUT(bytes) gum_x86_writer_put_bytes (writer, (const guint8 *) bytes, sizeof (bytes) - 1)
# if WORD == 8
#  define TRACER_REGISTER(c) (c)->rdx
#  define CONTEXT_SP(context) (context)->rsp
#  define WIDE "\x48"
#  define RED_ZONE 128
# else
#  define TRACER_REGISTER(c) (c)->edx
#  define CONTEXT_SP(context) (context)->esp
#  define WIDE ""
#  define RED_ZONE 0
# endif

/* Writes an instruction that ends with a number of so many bytes. */
# define PUT_WITH(bytes, number, size) (PUT (bytes), put_number (writer, (gsize) (number), size))

static void put_number (Writer *writer, gsize number, guint size) {
  gum_x86_writer_put_bytes (writer, (const guint8 *) &number, size);
}

/* With the tracer in xdx, leaves one of its cursors in xax, and makes room there first if it is full. */
static void put_cursor (Writer *writer, guint32 field) {
  guint prefix = sizeof (WIDE) - 1;

  PUT_WITH (WIDE "\x8b\x42", field, 1); /* mov xax, [xdx + field] */
  PUT_WITH ("\x8d\x88", -tracing.bias, 4); /* lea ecx, [xax - bias] */
  PUT_WITH ("\x0f\xb7\xc9\xe3\x02\xeb", 2 * prefix + WORD + 6, 1); /* movzx ecx, cx; unless that is 0, skip the rest */
  PUT_WITH (WIDE "\xb9", tracing.on_full, WORD); /* mov xcx, on_full */
  PUT_WITH ("\xff\xd1" WIDE "\x8b\x42", field, 1); /* call xcx; mov xax, [xdx + field] */
}

/* Copies a word of the stack into the row. The stack starts with the saved xdx, xcx and xax. */
static void put_from_stack (Writer *writer, guint column, guint slot) {
  PUT_WITH (WIDE "\x8b\x4c\x24", WORD * slot, 1); /* mov xcx, [xsp + ...] */
  PUT_WITH (WIDE "\x89\x48", 8 + WORD * column, 1); /* mov [xax + ...], xcx */
}

static void put_arguments (Writer *writer) {
# if WORD == 4
  guint column;

  put_from_stack (writer, 0, 1);
  for (column = 1; column < 6; column++) put_from_stack (writer, column, 2 + column);
# elif defined (WINDOWS)
  put_from_stack (writer, 0, 1);
  put_from_stack (writer, 1, 0);
  PUT ("\x4c\x89\x40\x18\x4c\x89\x48\x20"); /* mov [rax + 24], r8; mov [rax + 32], r9 */
# else
  PUT ("\x48\x89\x78\x08\x48\x89\x70\x10"); /* mov [rax + 8], rdi; mov [rax + 16], rsi */
  put_from_stack (writer, 2, 0);
  put_from_stack (writer, 3, 1);
# endif
}

static void put_row (Writer *writer, guint32 word) {
  put_cursor (writer, ROWS_FIELD);
  if (word < RESULT) put_arguments (writer);
  else put_from_stack (writer, 0, 2);
  if (WORD == 8) PUT ("\x66\x0f\xd6\x40\x28"); /* movq [rax + 40], xmm0 */
  PUT_WITH ("\x8d\x8c\x24", RED_ZONE + 3 * WORD, 4); /* lea ecx, [the program's xsp] */
  PUT_WITH ("\x89\x08" WIDE "\x8b\x4a", CLOCK_FIELD, 1); /* mov [xax], ecx; mov xcx, [xdx + CLOCK_FIELD] */
  PUT ("\x8b\x09\x89\x48\x04"); /* mov ecx, [xcx]; mov [xax + 4], ecx */
  PUT_WITH (WIDE "\x8d\x40", sizeof (ValueRow), 1); /* lea xax, [xax + ...] */
  PUT_WITH (WIDE "\x89\x42", ROWS_FIELD, 1); /* mov [xdx + ROWS_FIELD], xax */
  PUT (WIDE "\x8b\x02"); /* mov xax, [xdx + WORDS_FIELD] */
}

/* Writes code that records a word, with its row if it has one. The word also says whether `condition` holds. */
static void put_record (Writer *writer, Tracer *tracer, guint32 word, gint condition) {
  if (RED_ZONE) PUT ("\x48\x8d\x64\x24\x80"); /* lea rsp, [rsp - RED_ZONE] */
  PUT_WITH ("\x50\x51\x52" WIDE "\xba", tracer, WORD); /* push xax, xcx and xdx; mov xdx, tracer */
  put_cursor (writer, WORDS_FIELD);
  if (HAS_ROW (word)) put_row (writer, word);
  PUT_WITH ("\xc7\x00", word, 4); /* mov dword [xax], word */
  if (condition != NO_CONDITION) {
    put_number (writer, 0x0670 | (condition ^ 1), 2); /* Skips the next unless the condition holds. */
    PUT_WITH ("\xc7\x00", word | CONDITION_HELD, 4);
  }
  PUT (WIDE "\x8d\x40\x04" WIDE "\x89\x02\x5a\x59\x58"); /* lea xax, [xax + 4]; mov [xdx], xax; pop all three */
  if (RED_ZONE) PUT_WITH ("\x48\x8d\xa4\x24", RED_ZONE, 4); /* lea rsp, [rsp + RED_ZONE] */
}

/* Leaves Stalker. */
static void put_native_jump (Writer *writer, gsize target) { gum_x86_writer_put_jmp_address (writer, target); }

/* At a function's start, runs it outside Stalker with its arguments where they are. A return must follow. */
static void put_native_call (Writer *writer, Tracer *tracer, gsize function) {
# if WORD == 8
  PUT_WITH ("\x49\xbb", tracer, 8); /* mov r11, tracer */
  PUT ("\x49\x89\x63\x20\x41\x8f\x43\x18"); /* mov [r11 + SP_FIELD], rsp; pop [r11 + RETURN_FIELD] */
  PUT_WITH ("\x49\xbb", function, 8);
  PUT_WITH ("\x41\xff\xd3\x49\xbb", tracer, 8); /* call r11; mov r11, tracer */
  PUT_WITH ("\x41\xff\x73\x18\x49\xc7\x43\x20", 0, 4); /* push [r11 + RETURN_FIELD]; mov [r11 + SP_FIELD], 0 */
# else
  PUT_WITH ("\x89\x25", &tracer->native_sp, 4); /* mov [native_sp], esp */
  PUT_WITH ("\x8f\x05", &tracer->native_return, 4); /* pop [native_return] */
  gum_x86_writer_put_call_address (writer, function);
  PUT_WITH ("\xff\x35", &tracer->native_return, 4); /* push [native_return] */
  PUT_WITH ("\xc7\x05", &tracer->native_sp, 4); /* mov [native_sp], 0 */
  put_number (writer, 0, 4);
# endif
}

static void put_native_return (Writer *writer) { PUT ("\xc3"); }

static void put_result_true (Writer *writer) { PUT_WITH ("\xb8", 1, 4); /* mov eax, 1 */ }

static void make_return (cs_insn *instruction) {
  instruction->id = X86_INS_RET;
  instruction->detail->x86.op_count = 0;
}

static gboolean is_call (const cs_insn *instruction) { return instruction->id == X86_INS_CALL; }

/* Code cannot be decoded backwards, so this may take other bytes for a call. That costs only a needless row. */
static gboolean follows_call (gsize address) {
  const guint8 *end = (const guint8 *) address;
  guint length;

  if (end[-5] == 0xe8) return TRUE;
  for (length = 2; length <= 7; length++) {
    const guint8 *start = end - length;
    guint mode = start[1] >> 6, base = start[1] & 7, expected = 2;

    if (start[0] != 0xff || (start[1] & 0x38) != 0x10) continue;
    if (mode != 3 && base == 4) expected++, base = start[2] & 7;
    if (mode == 1) expected += 1;
    if (mode == 2 || (mode == 0 && base == 5)) expected += 4;
    if (expected == length) return TRUE;
  }
  return FALSE;
}

/* Stalker ends a block at each of these. */
static gboolean is_branch (const cs_insn *instruction) {
  guint group;

  for (group = 0; group < instruction->detail->groups_count; group++) {
    guint8 kind = instruction->detail->groups[group];

    if (kind == CS_GRP_JUMP || kind == CS_GRP_CALL || kind == CS_GRP_RET) return TRUE;
  }
  return FALSE;
}

/* Returns the condition by which `cmov`, `set`, or `sbb` of a register with itself chooses its result. */
static gint condition_of (const cs_insn *instruction) {
  enum { CARRY = 2 };
  cs_x86 *x86 = &instruction->detail->x86;
  guint family = x86->opcode[1] >> 4;

  if (x86->opcode[0] == 0x0f && (family == 4 || family == 9)) return x86->opcode[1] & 15;
  if (instruction->id != X86_INS_SBB || x86->modrm >> 6 != 3 || x86->opcode[0] > 0x1b) return NO_CONDITION;
  return (x86->modrm >> 3 & 7) == (x86->modrm & 7) ? CARRY : NO_CONDITION;
}
#endif

/* Writes a return that stays under Stalker. C is not given Frida's function for that, so the instruction is made one. */
static void put_followed_return (GumStalkerIterator *iterator, const cs_insn *instruction) {
  make_return ((cs_insn *) instruction);
  gum_stalker_iterator_keep (iterator);
}

/* Inline code comes here, through a stub, when one of its cursors is full. */
gboolean on_full (Cpu *c) {
  visit_tracer (make_room, (Tracer *) TRACER_REGISTER (c));
  return FALSE;
}
