/* The functions that Rust's library and our crates call, and that came after glibc 2.11. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* An agent must not replace the functions of the program that loads it. */
#define HIDDEN __attribute__((visibility("hidden")))

extern unsigned long __getauxval(unsigned long type) __attribute__((weak));

/* Callers ask for optional features of the CPU, and must expect that an entry is missing. */
HIDDEN unsigned long getauxval(unsigned long type) {
    if (__getauxval)
        return __getauxval(type);
    errno = ENOENT;
    return 0;
}

/* Rust's threads only name themselves. */
HIDDEN int pthread_setname_np(pthread_t thread, const char *name) {
    if (!pthread_equal(thread, pthread_self()))
        return ENOSYS;
    return prctl(PR_SET_NAME, name) == 0 ? 0 : errno;
}

HIDDEN ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long local_count,
                                const struct iovec *remote, unsigned long remote_count,
                                unsigned long flags) {
    return syscall(SYS_process_vm_readv, pid, local, local_count, remote, remote_count, flags);
}

#ifdef __x86_64__
/* Today's glibc binds the old version of memcpy to plain SSE2 code, and memmove to the best code
 * for the CPU. */
HIDDEN void *memcpy(void *to, const void *from, size_t size) {
    return memmove(to, from, size);
}
#endif
