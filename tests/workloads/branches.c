/* A rare and a common branch, an inlined call, and calls by name and through a pointer.
 * It needs no C library, so that it can be built for any architecture. */
#define APART __attribute__((noinline))

volatile unsigned sink;

APART void rare(void) { sink = 1; }

APART void common(void) { sink = 2; /* in common */ }

void (*volatile chosen)(void) = common;

static inline __attribute__((always_inline)) void tucked(unsigned i) {
    sink ^= i;
}

APART void step(unsigned i) {
    if (i % 64 == 0) {
        sink -= i;
        rare();
    } else {
        sink += i; /* hot */
        tucked(i);
        common();
        chosen();
        sink *= i; /* after the pointer */
    }
    sink = 0;
}

int main(void) {
    for (unsigned i = 0; i < 40000000; i++)
        step(i);
    return 0;
}
