/* Usage: short_threads COUNT. Runs that many threads, one after the other, for 0.3 ms each. */
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

KEEP void *work(void *unused) {
    while (thread_time() < 300000)
        burn(20000);
    return unused;
}

int main(int argc, char **argv) {
    for (long left = argc > 1 ? atol(argv[1]) : 0; left > 0; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
    }
    return 0;
}
