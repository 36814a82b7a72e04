import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.HdfsConfiguration;

/** Prints what Hadoop reads from the site files on its class path, for the keys that the test sets. */
class Print {
  public static void main(String[] args) {
    Configuration conf = new HdfsConfiguration();
    conf.set("t.short", "set");
    for (var entry : conf) {
      if (entry.getKey().matches("t\\..*|fs.defaultFS|dfs.nameservices")) {
        System.out.println(entry.getKey() + "=" + conf.get(entry.getKey()));
      }
    }
  }
}
