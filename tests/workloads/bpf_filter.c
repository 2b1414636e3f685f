/* Loads a socket filter named busy_filter, which counts, and has the kernel run it on a made-up
 * packet for 0.3 s. It is attached to nothing.
 *
 * Usage: bpf_filter [probe]. The status is 3 if the kernel refuses; a probe runs nothing. */
#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

enum { ADDITIONS = 4000 };

int main(int argc, char **argv) {
    (void)argv;
    static struct bpf_insn code[ADDITIONS + 2];
    code[0] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K};
    for (int i = 1; i <= ADDITIONS; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_ADD | BPF_K, .imm = 3};
    code[ADDITIONS + 1] = (struct bpf_insn){.code = BPF_JMP | BPF_EXIT};

    union bpf_attr load;
    memset(&load, 0, sizeof load);
    load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    load.insn_cnt = ADDITIONS + 2;
    load.insns = (unsigned long)code;
    load.license = (unsigned long)"MIT";
    strcpy(load.prog_name, "busy_filter");
    long program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load);
    if (program < 0)
        return 3;

    static char packet[64];
    while (argc == 1 && thread_time() < 300000000) {
        union bpf_attr run;
        memset(&run, 0, sizeof run);
        run.test.prog_fd = program;
        run.test.data_in = (unsigned long)packet;
        run.test.data_size_in = sizeof packet;
        run.test.repeat = 10000;
        if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof run) != 0)
            return 3;
    }
    return 0;
}
