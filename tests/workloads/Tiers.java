import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Spends 50, 30 and 20% of its CPU time, by its own clock, in half, third and fifth.
 *
 * <p>Usage: java Tiers MILLISECONDS [STEPS]. The tests have the JVM interpret half, compile third, and
 * inline fifth in its caller. It prints a line once all three are warm. A slow machine needs fewer
 * STEPS in a call, or one call of half outlasts its phase.
 */
public class Tiers {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static long state = 1;

    static long half(long x, int steps) {
        long y = x + 1;
        for (int i = 0; i < steps; i++) y = y * y + (y >>> 7); // hot in half
        return y;
    }

    static long third(long x, int steps) {
        long y = x + 1;
        for (int i = 0; i < steps; i++) y = y * y + (y >>> 7); // hot in third
        return y;
    }

    static long fifth(long x, int steps) {
        long y = x + 1;
        for (int i = 0; i < steps; i++) y = y * y + (y >>> 7); // hot in fifth
        return y;
    }

    static long caller(long x, int steps) {
        return fifth(x, steps) + 1;
    }

    static void round(long percent, int steps) {
        long end = CLOCK.getCurrentThreadCpuTime() + 50 * percent;
        do state = half(state, steps / 3);
        while (CLOCK.getCurrentThreadCpuTime() < end);
        end += 30 * percent;
        do state = third(state, steps);
        while (CLOCK.getCurrentThreadCpuTime() < end);
        end += 20 * percent;
        do state = caller(state, steps);
        while (CLOCK.getCurrentThreadCpuTime() < end);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 20_000; i++) state = caller(third(state, 30), 30);
        System.out.println("warm");
        int steps = args.length > 1 ? Integer.parseInt(args[1]) : 100_000;
        long deadline = CLOCK.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1_000_000;
        // Rounds of one length could fall in step with the sampling period.
        while (CLOCK.getCurrentThreadCpuTime() < deadline) round(200_000 + (long) (400_000 * Math.random()), steps);
    }
}
