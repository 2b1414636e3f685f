import java.util.HashMap;
import java.util.Map;

/** Keeps about 55 MB of sessions alive, and renews one for each request. */
public final class Sessions {
    private static final int SESSIONS = 200_000;

    private Sessions() {}

    private static byte[] render(int request) {
        byte[] page = new byte[200];
        for (int i = 0; i < 40 * page.length; i++) {
            page[i % page.length] += (byte) (request * i >> 3);
        }
        return page;
    }

    public static void main(String[] arguments) {
        Map<Integer, byte[]> sessions = new HashMap<>();
        for (int request = 0; ; request++) {
            sessions.put(request % SESSIONS, request < SESSIONS ? new byte[200] : render(request));
            if (request == SESSIONS) {
                System.out.println("ready");
            }
        }
    }
}
