/* Usage: measure FILE COMMAND... Runs the command, and writes to FILE its wall time and its own
 * CPU time in seconds, and its own peak memory in bytes.
 *
 * getrusage would add the costs of its children, which are a profiler's workload. So the command
 * is held at its exit, where both figures can still be read. */
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static long peak_bytes(pid_t pid) {
    char text[256];
    long kilobytes = 0;
    snprintf(text, sizeof text, "/proc/%d/status", pid);
    FILE *status = fopen(text, "r");
    while (fgets(text, sizeof text, status) && sscanf(text, "VmHWM: %ld", &kilobytes) != 1) {
    }
    fclose(status);
    return kilobytes * 1024;
}

int main(int argc, char **argv) {
    double began = seconds(CLOCK_MONOTONIC), cpu = 0;
    long peak = 0;
    int status, go[2];
    clockid_t clock;
    if (argc < 3 || pipe(go))
        return 2;
    pid_t pid = fork();
    if (pid == 0) {
        close(go[1]);
        if (read(go[0], &status, 1) == 0 && close(go[0]) == 0)
            execvp(argv[2], argv + 2);
        perror(argv[2]);
        return 127;
    }
    if (ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACEEXIT) || clock_getcpuclockid(pid, &clock))
        return 2;
    close(go[1]);
    while (waitpid(pid, &status, 0) == pid && WIFSTOPPED(status)) {
        int event = status >> 16;
        if (event == PTRACE_EVENT_EXIT) {
            cpu = seconds(clock);
            peak = peak_bytes(pid);
        }
        ptrace(PTRACE_CONT, pid, 0, event ? 0 : WSTOPSIG(status));
    }
    FILE *figures = fopen(argv[1], "w");
    fprintf(figures, "%f %f %ld\n", seconds(CLOCK_MONOTONIC) - began, cpu, peak);
    return fclose(figures) || status != 0;
}
