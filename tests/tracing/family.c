/* Takes one command from each line of its input, and answers each with a line.
 *
 *   call    calls `work` 10 times
 *   breed   has a grandchild, its children and its threads call `work` 300 times in all
 *   plug    loads ./plugins/libplug.so, and calls its `plugged` 10 times
 *   look    says whether `work` has a probe in this process
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOKED_AT 8

__attribute__((noipa)) int work(int i) { return i + 1; }

static void *call(void *unused) {
    for (int i = 0; i < 10; i++) {
        work(i);
        sched_yield();
    }
    return unused;
}

static void in_child(void (*act)(void), void *(*meanwhile)(void *)) {
    pid_t child = fork();
    if (child == 0) {
        act();
        _exit(0);
    }
    if (meanwhile) meanwhile(NULL);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child || status != 0) abort();
}

static void only_call(void) { call(NULL); }

/* Tasks that take turns on one CPU are those whose events the kernel swaps. */
static void breed(void) {
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    for (int round = 0; round < 10; round++) {
        pthread_t thread;
        in_child(only_call, call);
        if (pthread_create(&thread, NULL, call, NULL) || pthread_join(thread, NULL)) abort();
    }
}

static int has_probe(void) {
    char in_file[LOOKED_AT];
    Dl_info image;
    FILE *file = fopen("/proc/self/exe", "r");
    if (!file || !dladdr((void *)work, &image)) abort();
    fseek(file, (char *)work - (char *)image.dli_fbase, SEEK_SET);
    if (fread(in_file, LOOKED_AT, 1, file) != 1) abort();
    fclose(file);
    return memcmp(in_file, (void *)work, LOOKED_AT) != 0;
}

int main(void) {
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!strcmp(line, "call\n")) call(NULL);
        if (!strcmp(line, "breed\n")) in_child(breed, NULL);
        if (!strcmp(line, "plug\n")) {
            int (*plugged)(int) = dlsym(dlopen("./plugins/libplug.so", RTLD_NOW), "plugged");
            for (int i = 0; i < 10; i++) plugged(i);
        }
        puts(strcmp(line, "look\n") ? "done" : has_probe() ? "probed" : "clean");
    }
    return 0;
}
