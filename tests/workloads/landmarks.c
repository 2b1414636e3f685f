/* Code at known lines, to be looked up and never run. It needs no library, so it builds for any
 * target. The label `landmark` is on the line that says so, inlined twice into `hidden`. */
#define KEEP __attribute__((noinline, used))
#define INLINE static inline __attribute__((always_inline))

volatile int sink;

INLINE void innermost(void) {
    sink = 1;
    __asm__ volatile(".globl landmark\n.hidden landmark\nlandmark: nop"); /* LANDMARK */
    sink = 2;
}

INLINE void middle(void) {
    innermost();
    sink = 3;
}

static KEEP void hidden(void) {
    sink = 4;
    middle();
}

KEEP void exported(void) {
    hidden();
    sink = 5;
}

int main(void) {
    exported();
    return 0;
}
