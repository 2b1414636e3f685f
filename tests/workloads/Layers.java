import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;

/**
 * Works in the library's code, below a known line of callers: main, outer, middle, inner.
 *
 * <p>Usage: java Layers MILLISECONDS
 */
public class Layers {
    static int inner(int round, int depth) {
        if (depth > 0) return inner(round, depth - 1) + 1;
        Map<String, Integer> words = new TreeMap<>();
        IntStream.range(0, 50)
                .mapToObj(i -> String.format("%x", i * round))
                .forEach(word -> words.merge(word, 1, Integer::sum));
        return words.toString().length();
    }

    static int middle(int round, long a, long b) {
        long sum = a + b;
        return inner(round, 3) + (int) sum;
    }

    static int outer(int round) {
        return middle(round, 1, 2) + 1;
    }

    public static void main(String[] args) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long deadline = clock.getCurrentThreadCpuTime() + Long.parseLong(args[0]) * 1_000_000;
        for (int round = 0; clock.getCurrentThreadCpuTime() < deadline; round++) outer(round);
    }
}
