import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.sasl.SecretKeyHolder;
import org.apache.spark.network.shuffle.BlockFetchingListener;
import org.apache.spark.network.shuffle.ExternalBlockStoreClient;
import org.apache.spark.network.shuffle.protocol.ExecutorShuffleInfo;
import org.apache.spark.network.util.MapConfigProvider;
import org.apache.spark.network.util.TransportConf;

/**
 * Fetches as reducers do, one partition of every map at a time, with Spark's own client.
 * Arguments: application, folder. Each line of input is: host port secret cipher keyVersion shuffle maps partitions blockSize milliseconds.
 * A secret or a cipher of "-" is none.
 */
public class Fetch {
  static final int REDUCERS = 4;

  public static void main(String[] args) throws Exception {
    var input = new java.util.Scanner(System.in);
    while (input.hasNext()) {
      String host = input.next();
      int port = input.nextInt();
      String secret = input.next();
      String cipher = input.next();
      var settings = new MapConfigProvider(java.util.Map.of(
          "spark.network.crypto.enabled", String.valueOf(!cipher.equals("-")), "spark.network.crypto.cipher", cipher,
          "spark.network.crypto.authEngineVersion", input.next(), "spark.network.crypto.saslFallback", "false",
          "spark.network.crypto.config.cipher.classes", "org.apache.commons.crypto.cipher.JceCipher"));
      var keys = new SecretKeyHolder() {
        public String getSaslUser(String application) { return "sparkSaslUser"; }
        public String getSecretKey(String application) { return secret; }
      };
      try (var client = new ExternalBlockStoreClient(new TransportConf("shuffle", settings), keys, !secret.equals("-"), 60_000)) {
        client.init(args[0]);
        client.registerWithShuffleServer(host, port, "1",
            new ExecutorShuffleInfo(new String[] {args[1]}, 64, "org.apache.spark.shuffle.sort.SortShuffleManager"));
        System.out.println("blocks " + fetch(client, host, port, input.nextInt(), input.nextInt(), input.nextInt(), input.nextInt(), input.nextInt()));
      }
    }
  }

  static long fetch(ExternalBlockStoreClient client, String host, int port, int shuffle, int maps, int partitions, int blockSize, int milliseconds) throws Exception {
    var room = new Semaphore(REDUCERS * maps);
    var blocks = new AtomicLong();
    var listener = new BlockFetchingListener() {
      public void onBlockFetchSuccess(String id, ManagedBuffer data) {
        if (data.size() != blockSize) onBlockFetchFailure(id, new Exception("wrong size"));
        blocks.incrementAndGet();
        room.release();
      }

      public void onBlockFetchFailure(String id, Throwable why) {
        why.printStackTrace();
        Runtime.getRuntime().halt(1);
      }
    };
    long end = System.nanoTime() + milliseconds * 1_000_000L;
    for (int partition = 0; System.nanoTime() < end; partition = (partition + 1) % partitions) {
      var ids = new String[maps];
      for (int map = 0; map < maps; map++) ids[map] = "shuffle_" + shuffle + "_" + map + "_" + partition;
      room.acquire(maps);
      client.fetchBlocks(host, port, "1", ids, listener, null);
    }
    room.acquire(REDUCERS * maps);
    return blocks.get();
  }
}
