/* Usage: paced MICROSECONDS MILLISECONDS. For that many milliseconds of CPU time, spends the first
 * half of every period of the clock in one function, and the second half in another. */
#include <stdlib.h>

#include "burn.h"

static long long half_period;

INLINE void burn_during_half(int half) {
    while (clock_ns(CLOCK_MONOTONIC) / half_period % 2 == half)
        burn(500);
}

KEEP void first(void) { burn_during_half(0); }

KEEP void second(void) { burn_during_half(1); }

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    half_period = atoll(argv[1]) * 500;
    while (thread_time() < atoll(argv[2]) * 1000000)
        for (int i = 0; i < 20; i++) {
            first();
            second();
        }
    return 0;
}
