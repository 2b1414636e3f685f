import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends 50, 30 and 20% of its work in half, third and fifth, if they are not inlined.
 *
 * <p>Usage: java Shares MILLISECONDS. Each loop is on one line, which the tests look for.
 */
public class Shares {
    static long state = 1;

    static long half(long x, int steps) {
        for (int i = 0; i < steps; i++) x = x * x + (x >>> 7); // hot in half
        return x;
    }

    static long third(long x, int steps) {
        for (int i = 0; i < steps; i++) x = x * x + (x >>> 7); // hot in third
        return x;
    }

    static long fifth(long x, int steps) {
        for (int i = 0; i < steps; i++) x = x * x + (x >>> 7); // hot in fifth
        return x;
    }

    static void round(int unit) {
        state = fifth(third(half(state, 5 * unit), 3 * unit), 2 * unit);
    }

    public static void main(String[] args) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (int i = 0; i < 20_000; i++) round(10);
        long deadline = clock.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1_000_000;
        while (clock.getCurrentThreadCpuTime() < deadline) round(20_000);
    }
}
