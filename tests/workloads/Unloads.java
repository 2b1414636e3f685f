import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Paths;

/**
 * Runs half, third and fifth of Shares by turns, each from a class that is unloaded afterwards, and
 * in a thread that is named after the method. So each sample tells which name it should have.
 *
 * <p>Usage: java Unloads TURNS MILLISECONDS_A_TURN, with Shares.class in the working directory.
 */
public class Unloads {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();

    static void run(String name, long nanoseconds) {
        try (URLClassLoader loader = new URLClassLoader(new URL[] {Paths.get(".").toUri().toURL()}, null)) {
            Method method = loader.loadClass("Shares").getDeclaredMethod(name, long.class, int.class);
            method.setAccessible(true);
            while (CLOCK.getCurrentThreadCpuTime() < nanoseconds) method.invoke(null, 3L, 200_000);
        } catch (Exception error) {
            throw new IllegalStateException(error);
        }
    }

    public static void main(String[] args) throws Exception {
        String[] names = {"half", "third", "fifth"};
        long nanoseconds = Long.parseLong(args[1]) * 1_000_000;
        for (int turn = 0; turn < Integer.parseInt(args[0]); turn++) {
            String name = names[turn % names.length];
            Thread thread = new Thread(() -> run(name, nanoseconds), name);
            thread.start();
            thread.join();
            System.gc();
        }
    }
}
