/* Spends nearly all of its 100 ms of CPU time in the vDSO. */
#include "burn.h"

int main(void) {
    while (thread_time() < 100000000)
        for (int i = 0; i < 10000; i++)
            clock_ns(CLOCK_MONOTONIC_COARSE);
    return 0;
}
