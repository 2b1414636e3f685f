import com.sun.tools.attach.AgentInitializationException;
import com.sun.tools.attach.VirtualMachine;

/**
 * Loads an agent into a running JVM, and prints the status that the agent returns.
 *
 * <p>Usage: java Attach PID AGENT OPTIONS
 */
public class Attach {
    public static void main(String[] args) throws Exception {
        try {
            VirtualMachine.attach(args[0]).loadAgentPath(args[1], args[2]);
            System.out.println(0);
        } catch (AgentInitializationException refusal) {
            System.out.println(refusal.returnValue());
        }
    }
}
