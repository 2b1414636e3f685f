/* Usage: work loop MILLIONS | work fibonacci ROUNDS. Does a fixed amount of work, and prints the
 * seconds that it took. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../tests/workloads/burn.h"

/* A chain of multiplications, whose speed does not depend on the state of caches or predictors. */
KEEP unsigned long loop(long steps) {
    unsigned long state = 1;
    while (steps-- > 0)
        state = state * state + 12345;
    return state;
}

KEEP long fibonacci(int n) {
    volatile long sum = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    return sum;
}

int main(int argc, char **argv) {
    long long began = clock_ns(CLOCK_MONOTONIC);
    if (argc != 3)
        return 2;
    if (strcmp(argv[1], "loop") == 0)
        loop(atol(argv[2]) * 1000000);
    else
        for (long round = atol(argv[2]); round > 0; round--)
            fibonacci(36);
    printf("%f\n", (clock_ns(CLOCK_MONOTONIC) - began) / 1e9);
    return 0;
}
