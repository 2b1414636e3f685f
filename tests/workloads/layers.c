/* Never run: tests put samples on its lines, which they find by the words in the comments. */
static volatile int sink;

static inline __attribute__((always_inline)) void tucked(int n) {
    sink = n * 7; /* inlined */
}

__attribute__((noinline)) void leaf(int n) {
    for (int i = 0; i < n; i++)
        sink += i; /* hot */
    tucked(n);
}

__attribute__((noinline)) void middle(int n) {
    sink = n; /* warm */
    leaf(n); /* calls leaf */
}

int main(int argc, char **argv) {
    middle(argc); /* calls middle */
    return !argv;
}
