/* Does three times as many steps in major as in minor. It needs no library, so it builds for
 * 32-bit x86 where there is no 32-bit libc. */
#define STEP_THROUGH(steps)                                                                        \
    for (volatile long step = 0; step < (steps); step = step + 1) {                                \
    }

static __attribute__((noipa)) void minor(long unit) { STEP_THROUGH(unit) }
static __attribute__((noipa)) void major(long unit) { STEP_THROUGH(3 * unit) }

void _start(void) {
    /* Rounds of one length could fall in step with the sampling period. */
    for (long unit = 250000; unit < 750000; unit += 5000) {
        major(unit);
        minor(unit);
    }
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
