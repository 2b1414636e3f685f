/* A JIT compiler whose functions half, third and fifth get 50, 30 and 20% of its CPU time.
 *
 * Usage: jit MILLISECONDS HOW [OPTION...]. It prints its pid. HOW it describes its code:
 *   agent      through libopagent; the lines are 50, 30 and 20 of script.txt
 *   map        in /tmp/perf-PID.map
 *   jitdump    in jit-PID.dump
 *   oprofile   in PID.dump in the directory $DUMPS, as OProfile's libopagent does
 * Options:
 *   reuse      the functions take turns at one address
 *   memfd      the code is in a memfd
 *   split      mprotect cuts the region in three
 *   odd        there is also code of size 0, code that overlaps, and code unloaded at once
 *   held       other code had half's address, and the rest is written only at the end
 *   fork       a child does the work with the inherited code, while the parent's is renamed
 *   wait       after describing its code it waits until the file "go" exists
 *   linger     at the end it makes the file "lingering" and waits to be killed */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"
#include "opagent.h"

/* So that it links without the library, if it is to use none. */
#pragma weak op_open_agent
#pragma weak op_close_agent
#pragma weak op_write_native_code
#pragma weak op_write_debug_line_info
#pragma weak op_unload_native_code

/* What it "compiles" is a copy of this function, which refers to nothing outside itself. */
KEEP __attribute__((section("model"), used)) static void loop(long steps) { burn(steps); }
extern char __start_model[], __stop_model[];

static const struct {
    const char *name;
    unsigned percent;
} functions[] = {{"half", 50}, {"third", 30}, {"fifth", 20}};

static char **arguments;
static op_agent_t agent;
static FILE *file;

static int given(const char *word) {
    for (char **argument = arguments; *argument; argument++)
        if (strcmp(*argument, word) == 0)
            return 1;
    return 0;
}

static void check(int succeeded, const char *what) {
    if (!succeeded) {
        perror(what);
        exit(1);
    }
}

#define PUT(type, ...) fwrite((type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}), 1, file)

static void begin(void) {
    char path[4096];
    if (given("agent")) {
        check((agent = op_open_agent()) != NULL, "op_open_agent");
        return;
    }
    if (given("oprofile"))
        snprintf(path, sizeof path, "%s/%d.dump", getenv("DUMPS"), getpid());
    else
        snprintf(path, sizeof path, given("map") ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    check((file = fopen(path, "w+")) != NULL, path);
    if (given("oprofile")) {
        PUT(uint32_t, 0x4F74496A, 1, 48, 8, 8, 0);
        PUT(uint64_t, time(NULL));
        fwrite("elf64-x86-64\0\0\0", 16, 1, file);
    } else if (given("jitdump")) {
        PUT(uint32_t, 0x4A695444, 1, 40, 0, 0, getpid());
        PUT(uint64_t, clock_ns(CLOCK_MONOTONIC), 0);
        void *mark = mmap(NULL, 40, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
        check(mark != MAP_FAILED, "mmap");
    }
}

static void describe(const char *name, char *code, unsigned size, unsigned line) {
    uintptr_t address = (uintptr_t)code;
    unsigned tail = strlen(name) + 1 + size, padding = -tail % 8;
    if (agent) {
        struct debug_line_info lines = {address, line, "script.txt"};
        check(op_write_native_code(agent, name, address, code, size) == 0, name);
        check(op_write_debug_line_info(agent, code, 1, &lines) == 0, name);
        return;
    }
    if (given("map")) {
        fprintf(file, "%lx %x %s\n", (unsigned long)address, size, name);
    } else {
        if (given("oprofile")) {
            PUT(uint32_t, 0, 40 + tail + padding);
            PUT(uint64_t, time(NULL), address, address);
            PUT(uint32_t, size, 0);
        } else {
            PUT(uint32_t, 0, 56 + tail + padding);
            PUT(uint64_t, clock_ns(CLOCK_MONOTONIC), 0, address, address, size, 0);
        }
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(code, size, 1, file);
        fwrite((char[8]){0}, padding, 1, file);
    }
    if (!given("held"))
        fflush(file);
}

static void unload(char *code) {
    if (agent)
        check(op_unload_native_code(agent, (uintptr_t)code) == 0, "unload");
}

static char *allocate(long size) {
    int fd = given("memfd") ? (int)syscall(SYS_memfd_create, "code", 0) : -1;
    check(fd < 0 || ftruncate(fd, size) == 0, "ftruncate");
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *region = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, flags, fd, 0);
    check(region != MAP_FAILED, "mmap");
    return region;
}

int main(int argc, char **argv) {
    if (argc < 3)
        return 2;
    arguments = argv;
    long long budget = atoll(argv[1]) * 1000000;
    long page = sysconf(_SC_PAGESIZE), stride = given("reuse") ? 0 : page;
    unsigned size = __stop_model - __start_model;
    char *region = allocate(3 * page);
    printf("%d\n", getpid());
    fflush(stdout);

    begin();
    if (given("held")) {
        describe("replaced", memset(region, 0xcc, size), size, 1);
        fflush(file);
    }
    if (given("odd"))
        describe("overlapped", region, 3 * page, 1);
    for (int i = 0; i < 3; i++) {
        char *code = memcpy(region + i * stride, __start_model, size);
        __builtin___clear_cache(code, code + size);
        if (given("odd")) {
            describe("fleeting", code, size, 1);
            unload(code);
        }
        describe(functions[i].name, code, size, functions[i].percent);
        if (given("odd")) {
            describe("empty", code, 0, 1);
            unload(code);
        }
    }
    if (given("split"))
        check(mprotect(region + page, page, PROT_READ | PROT_EXEC) == 0, "mprotect");
    if (given("fork")) {
        if (fork() != 0) {
            describe("parent", region + page, size, 1);
            return wait(NULL) < 0;
        }
        describe(functions[0].name, region, size, functions[0].percent);
    }
    while (given("wait") && access("go", F_OK) != 0)
        usleep(10000);

    for (int turn = 0; turn < 30; turn++) {
        int i = turn % 3;
        char *code = region + i * stride;
        if (given("reuse")) {
            unload(code);
            describe(functions[i].name, code, size, functions[i].percent);
        }
        long long deadline = thread_time() + budget * functions[i].percent / 1000;
        while (thread_time() < deadline)
            ((void (*)(long))code)(40000);
    }
    if (given("linger") && creat("lingering", 0644) >= 0)
        pause();
    return agent ? op_close_agent(agent) : 0;
}
