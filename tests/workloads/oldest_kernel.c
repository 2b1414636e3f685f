/* Preloaded on x86-64, this takes away what RHEL 6 or Linux 3.0 lacks: O_PATH, some system calls,
 * and attributes of perf events. With NO_SAMPLE_ID_ALL set, it also takes that attribute. */
#include "perf_open.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include <unistd.h>

static int is_too_new(const struct perf_event_attr *attr, long flags) {
    return attr->exclude_guest || attr->exclude_callchain_kernel || attr->exclude_callchain_user ||
           attr->mmap2 || attr->comm_exec || attr->use_clockid || attr->context_switch ||
           attr->read_format >= 16 || attr->sample_type >= PERF_SAMPLE_BRANCH_STACK ||
           flags & PERF_FLAG_FD_CLOEXEC || (attr->sample_id_all && getenv("NO_SAMPLE_ID_ALL")) ||
           (attr->type == PERF_TYPE_SOFTWARE && attr->config >= PERF_COUNT_SW_DUMMY);
}

static long open_event(struct request request) {
    if (is_too_new(request.attr, request.flags))
        return refuse(EINVAL);
    /* Only recent kernels demand this of a user who may not sample them. */
    request.attr->exclude_callchain_kernel = request.attr->exclude_kernel;
    /* An exec enables only the leaders of groups. */
    if ((int)request.group != -1)
        request.attr->enable_on_exec = 0;
    return pass_on(request);
}

#ifdef __x86_64__
/* Makes the trapped call again, without the flag. */
static void open_plainly(int signal, siginfo_t *trap, void *context) {
    (void)signal;
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    long arg[] = {saved[REG_RDI], saved[REG_RSI], saved[REG_RDX], saved[REG_R10]};
    arg[trap->si_syscall == SYS_open ? 1 : 2] &= ~O_PATH;
    int before = errno;
    long result = real_syscall(trap->si_syscall, arg[0], arg[1], arg[2], arg[3]);
    saved[REG_RAX] = result < 0 ? -errno : result;
    errno = before;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define LACK(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), RETURN(SECCOMP_RET_ERRNO | ENOSYS)
#define IF_ARGUMENT(call, index, test, value, action)                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4), LOAD(args[index]),                            \
        BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1), RETURN(action), RETURN(SECCOMP_RET_ALLOW)

/* Rust's programs make many calls without the C library, so only a filter sees them all. */
__attribute__((constructor)) static void filter_calls(void) {
    real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    struct sigaction action = {.sa_sigaction = open_plainly, .sa_flags = SA_SIGINFO};
    struct sock_filter rules[] = {
        LOAD(nr),
        IF_ARGUMENT(SYS_open, 1, BPF_JSET, O_PATH, SECCOMP_RET_TRAP),
        IF_ARGUMENT(SYS_openat, 2, BPF_JSET, O_PATH, SECCOMP_RET_TRAP),
        IF_ARGUMENT(SYS_prctl, 0, BPF_JEQ, PR_SET_CHILD_SUBREAPER, SECCOMP_RET_ERRNO | EINVAL),
        LACK(SYS_copy_file_range),
        LACK(SYS_getrandom),
        LACK(SYS_memfd_create),
        LACK(SYS_pidfd_open),
        LACK(SYS_process_vm_readv),
        LACK(SYS_renameat2),
        LACK(SYS_sched_getattr),
        LACK(SYS_statx),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (sigaction(SIGSYS, &action, NULL) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        abort();
}
#endif
