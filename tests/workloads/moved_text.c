/* Moves `hot` to anonymous memory at the same address, as is done for huge pages, and runs it.
 *
 * Usage: moved_text same|other MILLISECONDS. With `other`, the copy is not the file's code. It
 * prints a line once the code has moved. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define SIZE (1ul << 16)
#define MOVED __attribute__((noinline, used, aligned(SIZE), section("moved")))

MOVED void hot(void) {
    for (volatile long i = 0; i < 1000000; i++) {}
}

MOVED void behind(void) {}

int main(int argc, char **argv) {
    static char saved[SIZE];
    char *volatile code = (char *)hot;
    if (argc != 3) return 2;
    memcpy(saved, code, SIZE);
    if (strcmp(argv[1], "other") == 0) saved[1000] ^= 1;
    int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(code, SIZE, PROT_READ | PROT_WRITE, anonymous, -1, 0) == MAP_FAILED) return 1;
    memcpy(code, saved, SIZE);
    __builtin___clear_cache(code, code + SIZE);
    if (mprotect(code, SIZE, PROT_READ | PROT_EXEC) != 0) return 1;
    puts("moved");
    fflush(stdout);
    while (clock() < atol(argv[2]) * (CLOCKS_PER_SEC / 1000)) hot();
    return 0;
}
