/* For a preloaded library: takes the place of `syscall`, and hands each perf_event_open to the
 * function open_event, which the library defines. Include this first. */
#ifndef PERF_OPEN_H
#define PERF_OPEN_H

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

struct request {
    struct perf_event_attr *attr;
    long pid, cpu, group, flags;
};

static long open_event(struct request request);

static long (*real_syscall)(long, ...);

static inline long pass_on(struct request request) {
    return real_syscall(SYS_perf_event_open, request.attr, request.pid, request.cpu, request.group,
                        request.flags);
}

static inline long refuse(int error) {
    errno = error;
    return -1;
}

long syscall(long number, ...) {
    long arg[6];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < 6; i++)
        arg[i] = va_arg(args, long);
    va_end(args);
    if (!real_syscall)
        real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_perf_event_open)
        return open_event((struct request){(void *)arg[0], arg[1], arg[2], arg[3], arg[4]});
    return real_syscall(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

#endif
