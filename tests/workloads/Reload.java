import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Paths;

/**
 * Runs half, third and fifth of Shares for 50, 30 and 20% of the time, each from a class that is
 * unloaded afterwards, so that the JVM puts one's code where another's was.
 *
 * <p>Usage: java Reload MILLISECONDS, with Shares.class in the working directory.
 */
public class Reload {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

    static void run(String name, long nanoseconds) throws Exception {
        URL[] here = {Paths.get(".").toUri().toURL()};
        try (URLClassLoader loader = new URLClassLoader(here, null)) {
            Method method = loader.loadClass("Shares").getDeclaredMethod(name, long.class, int.class);
            method.setAccessible(true);
            long deadline = CLOCK.getCurrentThreadCpuTime() + nanoseconds;
            while (CLOCK.getCurrentThreadCpuTime() < deadline) method.invoke(null, 3L, 200_000);
        }
    }

    public static void main(String[] args) throws Exception {
        long percent = Long.parseLong(args[0]) * 1_000;
        for (int round = 0; round < 10; round++) {
            run("half", 50 * percent);
            System.gc();
            run("third", 30 * percent);
            System.gc();
            run("fifth", 20 * percent);
            System.gc();
        }
    }
}
