/* Works in `hot`, at the end of a stack of the shape that its argument names. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define KEEP __attribute__((noipa))

static volatile long total;

KEEP static void nothing(void) {}

/* Its call makes it keep a frame pointer, if the others do. */
KEEP static void hot(void) {
    nothing();
    for (long i = 0; i < 400000000; i++) total++;
}

KEEP static void plain(void) {
    hot();
    total++;
}

KEEP __attribute__((optimize("omit-frame-pointer"))) static void unlinked(void (*callee)(void)) {
    callee();
    total++;
}

KEEP static void descend(int depth) {
    volatile char room[2048];
    room[0] = 0;
    depth ? descend(depth - 1) : hot();
    total += room[0];
}

/* No copy of the stack holds it all. */
KEEP static void deep(void) {
    descend(50);
    total++;
}

/* Its code does not show its frame, because it never returns. */
KEEP __attribute__((noreturn)) static void last(void) {
    hot();
    for (;;) exit(0);
}

KEEP static void *thread(void *result) {
    plain();
    return result;
}

KEEP static void coroutine(void) {
    static char stack[1 << 16];
    ucontext_t ours, its;
    getcontext(&its);
    its.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    its.uc_link = &ours;
    makecontext(&its, plain, 0);
    swapcontext(&ours, &its);
}

int main(int argc, char **argv) {
    const char *shape = argv[argc - 1];
    pthread_t other;
    if (!strcmp(shape, "plain")) plain();
    if (!strcmp(shape, "gap")) unlinked(plain);
    if (!strcmp(shape, "deep")) deep();
    if (!strcmp(shape, "deep-gap")) unlinked(deep);
    if (!strcmp(shape, "last")) last();
    if (!strcmp(shape, "coroutine")) coroutine();
    if (!strcmp(shape, "thread") && !pthread_create(&other, NULL, thread, NULL)) pthread_join(other, NULL);
    return 0;
}
