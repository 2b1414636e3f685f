/* Has 90% of its page faults at once in burst, and 10% spread over half a second in trickle. */
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

enum { PAGES = 100, BURST_ROUNDS = 450, TRICKLE_ROUNDS = 50 };

static volatile char *memory;
static long page;

INLINE void fault(long pause) {
    for (int i = 0; i < PAGES; i++) {
        memory[i * page] = 1;
        for (long long end = pause ? thread_time() + pause : 0; end && thread_time() < end;) {
        }
    }
    madvise((void *)memory, PAGES * page, MADV_DONTNEED);
}

KEEP void burst(void) {
    for (int round = 0; round < BURST_ROUNDS; round++)
        fault(0);
}

KEEP void trickle(void) {
    for (int round = 0; round < TRICKLE_ROUNDS; round++)
        fault(100000);
}

int main(void) {
    page = sysconf(_SC_PAGESIZE);
    memory = mmap(0, PAGES * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, PAGES * page, MADV_NOHUGEPAGE);
    trickle();
    burst();
    return 0;
}
