/* Preloaded, this makes perf_event_open refuse what Linux 3.10 does not know. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

static int is_too_new(const struct perf_event_attr *attr, long flags) {
    return attr->mmap2 || attr->comm_exec || attr->use_clockid || flags & PERF_FLAG_FD_CLOEXEC ||
           attr->read_format >= 16 || attr->sample_type >= PERF_SAMPLE_IDENTIFIER ||
           (attr->type == PERF_TYPE_SOFTWARE && attr->config >= PERF_COUNT_SW_DUMMY);
}

long syscall(long number, ...) {
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long arg[6];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < 6; i++)
        arg[i] = va_arg(args, long);
    va_end(args);
    if (number == SYS_perf_event_open && is_too_new((void *)arg[0], arg[4])) {
        fputs("old kernel: refused\n", stderr);
        errno = EINVAL;
        return -1;
    }
    return real(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}
