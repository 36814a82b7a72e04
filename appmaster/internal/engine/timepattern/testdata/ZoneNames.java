import java.text.DateFormatSymbols;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.time.temporal.TemporalQueries;
import java.util.*;

/** Prints zone_names.txt. Run it with Java 17: java testdata/ZoneNames.java > zone_names.txt */
public class ZoneNames {
  public static void main(String[] args) {
    Map<String, TreeSet<String>> printed = new TreeMap<>(), parsed = new TreeMap<>();
    for (String id : ZoneId.getAvailableZoneIds()) {
      List<String> names = new ArrayList<>();
      for (int i = 0; i < 4; i++) names.add(TimeZone.getTimeZone(id).getDisplayName(i % 2 == 1, i < 2 ? TimeZone.SHORT : TimeZone.LONG, Locale.US));
      if (!id.startsWith("SystemV")) printed.computeIfAbsent(String.join("|", names), k -> new TreeSet<>()).add(id);
    }
    for (String[] names : DateFormatSymbols.getInstance(Locale.US).getZoneStrings()) {
      if (!ZoneId.getAvailableZoneIds().contains(names[0]) || names[0].startsWith("SystemV")) continue;
      for (int i = 1; i < names.length; i++) {
        String pattern = i % 2 == 0 ? "z" : "zzzz";
        DateTimeFormatter parser = new DateTimeFormatterBuilder().parseCaseInsensitive().appendPattern(pattern).toFormatter(Locale.US);
        if (names[i].matches("(GMT|UTC?)([-+].*)?|[-+].*")) continue;
        parsed.computeIfAbsent(pattern + "\t" + parser.parse(names[i]).query(TemporalQueries.zone()), k -> new TreeSet<>()).add(names[i]);
      }
    }
    printed.forEach((names, zones) -> System.out.println("print\t" + names + "\t" + String.join("|", zones)));
    parsed.forEach((zone, names) -> System.out.println(zone + "\t" + String.join("|", names)));
  }
}
