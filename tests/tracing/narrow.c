/* A program of 32 bits for x86, without a C library: one write of nothing, and an exit. */
void _start(void) {
    int result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(4), "b"(1), "c"(0), "d"(0));
    __asm__ volatile("int $0x80" : : "a"(1), "b"(result));
}
