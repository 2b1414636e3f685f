/* Does three times as many steps in major as in minor. It needs no library, so it builds for
 * 32-bit x86 where there is no 32-bit libc. */
#define STEP_THROUGH(steps)                                                                        \
    for (volatile long step = 0; step < (steps); step = step + 1) {                                \
    }

static __attribute__((noipa)) void minor(void) { STEP_THROUGH(500000) }
static __attribute__((noipa)) void major(void) { STEP_THROUGH(1500000) }

void _start(void) {
    for (int round = 0; round < 100; round++) {
        major();
        minor();
    }
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
