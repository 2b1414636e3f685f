/* Preloaded, this gives any machine hardware events, all of which count nanoseconds. As on POWER9,
 * the two branch events need the same counter, so a group with both is refused. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
    long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    long arg[6];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < 6; i++)
        arg[i] = va_arg(args, long);
    va_end(args);
    struct perf_event_attr *asked = (void *)arg[0];
    if (number != SYS_perf_event_open || asked->type == PERF_TYPE_SOFTWARE)
        return real(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);

    int is_in_group = (int)arg[3] != -1;
    if (is_in_group && asked->type == PERF_TYPE_HARDWARE &&
        (__u32)asked->config == PERF_COUNT_HW_BRANCH_MISSES) {
        errno = EINVAL;
        return -1;
    }
    /* The caller's struct may be longer than the one in these headers. */
    __u32 type = asked->type;
    __u64 config = asked->config;
    asked->type = PERF_TYPE_SOFTWARE;
    asked->config = PERF_COUNT_SW_CPU_CLOCK;
    long result = real(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
    asked->type = type;
    asked->config = config;
    return result;
}
