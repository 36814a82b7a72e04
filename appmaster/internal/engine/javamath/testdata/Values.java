import java.io.*;

/** For each line of a class, a method and the bits of its doubles, prints the bits of the result. */
public class Values {
  public static void main(String[] args) throws Exception {
    var in = new BufferedReader(new InputStreamReader(System.in));
    var out = new StringBuilder();
    for (String line; (line = in.readLine()) != null; ) {
      var words = line.split("[ .]");
      var types = new Class<?>[words.length - 2];
      var values = new Object[types.length];
      for (int i = 0; i < types.length; i++) {
        types[i] = double.class;
        values[i] = Double.longBitsToDouble(Long.parseLong(words[i + 2]));
      }
      var method = Class.forName("java.lang." + words[0]).getMethod(words[1], types);
      out.append(Double.doubleToLongBits((double) method.invoke(null, values))).append('\n');
    }
    System.out.print(out);
  }
}
