import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.regex.*;

/** For each line of a pattern and texts, in hex, prints a line with every group of every match, in bytes of UTF-8. */
public class Matches {
  public static void main(String[] args) throws IOException {
    var in = new BufferedReader(new InputStreamReader(System.in));
    var out = new StringBuilder();
    for (String line; (line = in.readLine()) != null; out.append('\n')) {
      var fields = Arrays.stream(line.split(" ", -1)).map(hex -> new String(HexFormat.of().parseHex(hex), StandardCharsets.UTF_8)).toList();
      try {
        var pattern = Pattern.compile(fields.get(0));
        for (var text : fields.subList(1, fields.size())) {
          for (var match = pattern.matcher(text); match.find(); ) {
            for (int group = 0; group <= match.groupCount(); group++) {
              out.append(offset(text, match.start(group))).append(' ').append(offset(text, match.end(group))).append(' ');
            }
          }
          out.append(';');
        }
      } catch (RuntimeException e) {
        out.append("error");
      }
    }
    System.out.print(out);
  }

  static int offset(String text, int at) {
    return at < 0 ? -1 : text.substring(0, at).getBytes(StandardCharsets.UTF_8).length;
  }
}
