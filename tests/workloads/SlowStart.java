import java.io.File;

/** An agent that holds up the start of its JVM. It makes the file "starting", and waits for "go". */
public class SlowStart {
    public static void premain(String options) throws Exception {
        new File("starting").createNewFile();
        while (!new File("go").exists()) Thread.sleep(20);
    }
}
