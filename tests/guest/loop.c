/* Runs 400 million instructions, on the architectures whose emulator counts them. */
int main(void) {
    long rounds = 200000000;
#if defined __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#elif defined __powerpc64__
    __asm__ volatile("1: addic. %0, %0, -1; bne 1b" : "+r"(rounds) : : "cr0", "xer");
#endif
    return rounds != 0;
}
