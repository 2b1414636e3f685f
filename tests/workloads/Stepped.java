import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/**
 * For each line of its input, runs the method of Shares that the line names, and then repeats the
 * line. Under -Xbatch the method has been compiled by then.
 */
public class Stepped {
    public static void main(String[] args) throws IOException {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println(line)) {
            for (int i = 0; i < 20_000; i++) {
                if (line.equals("half")) Shares.state = Shares.half(Shares.state, 10);
                if (line.equals("third")) Shares.state = Shares.third(Shares.state, 10);
                if (line.equals("fifth")) Shares.state = Shares.fifth(Shares.state, 10);
            }
        }
    }
}
