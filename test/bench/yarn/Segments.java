import java.io.DataInputStream;
import java.io.File;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import javax.crypto.SecretKey;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapreduce.security.SecureShuffleUtils;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.task.reduce.ShuffleHeader;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryLocalPathHandler;

/** Writes, serves or fetches map output, with Hadoop's own classes. Arguments: serve or fetch, the application's folder, the key. */
public class Segments {
  static File folder;
  static byte[] key;

  public static void main(String[] args) throws Exception {
    folder = new File(args[1]);
    key = args[2].getBytes();
    Thread.currentThread().setUncaughtExceptionHandler((thread, why) -> {
      why.printStackTrace();
      System.exit(1);
    });
    if (args[0].equals("serve")) {
      serve();
      return;
    }
    var pool = Executors.newCachedThreadPool();
    // Real reducers are processes apart, and each keeps its connection.
    System.setProperty("http.maxConnections", "1000");
    // Each line is: address maps partitions size mapsInARequest reducers milliseconds.
    for (var in = new Scanner(System.in); in.hasNext(); ) {
      var load = new Load(in.next(), in.nextInt(), in.nextInt(), in.nextInt(), in.nextInt(), in.nextInt());
      load.write();
      long end = System.currentTimeMillis() + in.nextInt();
      int blocks = 0;
      for (var reducer : IntStream.range(0, load.reducers).mapToObj(r -> pool.submit(() -> load.reduce(r, end))).toList()) blocks += reducer.get();
      System.out.println("blocks " + blocks);
    }
  }

  /** Runs YARN's ShuffleHandler with no NodeManager around it, and with the settings in mapred-site.xml. */
  static void serve() throws Exception {
    var handler = new ShuffleHandler();
    handler.setAuxiliaryLocalPathHandler(new AuxiliaryLocalPathHandler() {
      public Path getLocalPathForRead(String path) { return new Path(folder + path.substring(path.indexOf("/output/"))); }
      public Path getLocalPathForWrite(String path) { throw new UnsupportedOperationException(); }
      public Path getLocalPathForWrite(String path, long size) { throw new UnsupportedOperationException(); }
      public Iterable<Path> getAllLocalPathsForRead(String path) { return List.of(getLocalPathForRead(path)); }
    });
    handler.init(new JobConf());
    handler.start();
    handler.initializeApplication(new ApplicationInitializationContext("user", ApplicationId.fromString(folder.getName()),
        ShuffleHandler.serializeServiceData(new Token<>(new byte[0], key, new Text(), new Text()))));
    System.out.println("address 127.0.0.1:" + ShuffleHandler.deserializeMetaData(handler.getMetaData()));
  }

  record Load(String address, int maps, int partitions, int size, int atOnce, int reducers) {
    String name(int map) { return folder.getName().replace("application", "attempt") + "_m_" + (100000 + map) + "_" + size; }

    void write() throws Exception {
      for (int map = 0; map < maps; map++) {
        var dir = new File(folder, "output/" + name(map));
        if (!dir.mkdirs()) return;
        var index = new SpillRecord(partitions);
        var data = new byte[partitions * size];
        for (int p = 0; p < partitions; p++) {
          index.putIndex(new IndexRecord(p * size, size, size), p);
          Arrays.fill(data, p * size, (p + 1) * size, (byte) (map + p));
        }
        Files.write(new File(dir, "file.out").toPath(), data);
        index.writeToFile(new Path(dir + "/file.out.index"), new JobConf(false));
      }
    }

    int reduce(int reducer, long end) throws Exception {
      var secret = JobTokenSecretManager.createSecretKey(key);
      var segment = new byte[size];
      int blocks = 0;
      for (; System.currentTimeMillis() < end; blocks += atOnce) {
        fetch((reducer + blocks / maps * reducers) % partitions, blocks % maps, secret, segment);
      }
      return blocks;
    }

    void fetch(int partition, int first, SecretKey secret, byte[] segment) throws Exception {
      var names = IntStream.range(first, first + atOnce).mapToObj(this::name).toList();
      var url = new URL("http://" + address + "/mapOutput?job=" + folder.getName().replace("application", "job")
          + "&reduce=" + partition + "&map=" + String.join(",", names));
      var hash = SecureShuffleUtils.hashFromString(SecureShuffleUtils.buildMsgFrom(url), secret);
      var connection = (HttpURLConnection) url.openConnection();
      connection.addRequestProperty(SecureShuffleUtils.HTTP_HEADER_URL_HASH, hash);
      connection.addRequestProperty(ShuffleHeader.HTTP_HEADER_NAME, ShuffleHeader.DEFAULT_HTTP_HEADER_NAME);
      connection.addRequestProperty(ShuffleHeader.HTTP_HEADER_VERSION, ShuffleHeader.DEFAULT_HTTP_HEADER_VERSION);
      try (var in = new DataInputStream(connection.getInputStream())) {
        SecureShuffleUtils.verifyReply(connection.getHeaderField(SecureShuffleUtils.HTTP_HEADER_REPLY_URL_HASH), hash, secret);
        for (int map = first; map < first + atOnce; map++) {
          new ShuffleHeader().readFields(in);
          in.readFully(segment);
          if (segment[0] != (byte) (map + partition) || segment[size - 1] != segment[0]) throw new Exception("a wrong segment from " + url);
        }
        if (in.read() >= 0) throw new Exception("too much from " + url);
      }
    }
  }
}
