import java.lang.reflect.Method;

/**
 * Works in a virtual thread that keeps yielding, below the callers request, service and loop.
 *
 * <p>Usage: java Yields ROUNDS, with Java 21 or later. It compiles with any.
 */
public class Yields {
    static volatile long state;

    static long leaf(long x) {
        for (int i = 0; i < 400_000; i++) x = x * x + (x >>> 7);
        return x;
    }

    static void loop(int rounds) {
        for (int i = 0; i < rounds; i++) {
            state = leaf(state);
            Thread.yield();
        }
    }

    static void service(int rounds) {
        loop(rounds);
        state++;
    }

    static void request(int rounds) {
        service(rounds);
        state++;
    }

    public static void main(String[] args) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        Runnable work = () -> request(Integer.parseInt(args[0]));
        ((Thread) start.invoke(null, work)).join();
    }
}
