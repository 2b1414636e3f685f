// Functions that are left in every way, and that say what they computed.

#include <csetjmp>
#include <cstdio>
#include <ctime>
#include <stdexcept>

#define KEEP __attribute__((noipa))

static std::jmp_buf escape;
static volatile int sink;

// It has an instruction after the call, so that no probe goes into the C library.
KEEP int nap(int result) {
    timespec pause = {0, 2000000};
    nanosleep(&pause, nullptr);
    return result + sink;
}

namespace app {
KEEP int throws(int i) {
    if (i % 4 == 0) throw std::runtime_error("thrown");
    return i;
}
KEEP int catches(int i) {
    try {
        return throws(i) + 1;
    } catch (const std::exception &) {
        return -1;
    }
}
}

extern "C" {
KEEP int jumps(int i) {
    if (i % 2 == 0) std::longjmp(escape, 1);
    return i;
}
KEEP int survives(int i) { return setjmp(escape) ? -1 : jumps(i) + 1; }
KEEP int recurses(int depth) { return depth < 2 ? 1 : (sink = recurses(depth - 1), sink + recurses(depth - 2) * 3) ^ 1; }
KEEP int tail_calls(int i) { return nap(i + 1); }
KEEP void empty() {}
KEEP const volatile char *loops(const volatile char *text) {
    while (*text++) {}
    return text;
}
}

static inline __attribute__((always_inline)) int only_inlined(int i) { return i * sink + 7; }

int main() {
    long sum = recurses(10);
    for (int i = 0; i < 20; i++) {
        sum = sum * 3 + app::catches(i) + survives(i) + tail_calls(i) + only_inlined(i);
        sum += *(loops("some text") - 2);
        empty();
    }
    std::printf("%ld\n", sum + nap(0));
}
