import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;

/**
 * Usage: Runner FOLDER CORES. Runs queries on one local Flink cluster, until its input ends.
 *
 * <p>A line of input is a limit in milliseconds and SQL statements, separated by semicolons. The last is the query.
 * The answer is a line too: "done MILLISECONDS ROWS CHECKSUM", or "over".
 */
public final class Runner {
    public static void main(String[] arguments) throws Exception {
        int cores = Integer.parseInt(arguments[1]);
        Configuration settings = settings(Path.of(arguments[0]), cores);
        var layout = new MiniClusterConfiguration.Builder().setConfiguration(settings).setNumSlotsPerTaskManager(cores);
        try (var cluster = new MiniCluster(layout.build());
                var input = new BufferedReader(new InputStreamReader(System.in))) {
            cluster.start();
            for (String line; (line = input.readLine()) != null; ) {
                String[] request = line.split(";", 2);
                System.out.println(run(cluster, plan(settings, request[1].split(";")), Long.parseLong(request[0])));
            }
        }
    }

    private static Configuration settings(Path folder, int cores) throws Exception {
        var properties = new Properties();
        try (var file = Runner.class.getResourceAsStream("flink.properties")) {
            properties.load(file);
        }
        properties.put("parallelism.default", String.valueOf(cores));
        properties.put("io.tmp.dirs", Files.createDirectories(folder.resolve("state")).toString());
        properties.put("execution.checkpointing.dir", folder.resolve("checkpoints").toUri().toString());
        return ConfigurationUtils.createConfiguration(properties);
    }

    private static JobGraph plan(Configuration settings, String[] statements) {
        var streams = new StreamExecutionEnvironment(settings);
        var tables = StreamTableEnvironment.create(streams);
        for (int i = 0; i < statements.length - 1; i++) {
            tables.executeSql(statements[i]);
        }
        var query = tables.sqlQuery(statements[statements.length - 1]);
        tables.createStatementSet().addInsert(TableDescriptor.forConnector("checksum").build(), query).attachAsDataStream();
        return streams.getStreamGraph().getJobGraph();
    }

    private static String run(MiniCluster cluster, JobGraph graph, long limitMs) throws Exception {
        JobID job = cluster.submitJob(graph).get().getJobID();
        var result = cluster.requestJobResult(job);
        long started;
        while ((started = whenAllReached(cluster, job, ExecutionState.RUNNING)) == 0 && !result.isDone()) {
            Thread.sleep(50);
        }
        try {
            long leftMs = started + limitMs - System.currentTimeMillis();
            // Throws if the job failed.
            result.get(leftMs, TimeUnit.MILLISECONDS).toJobExecutionResult(Runner.class.getClassLoader());
        } catch (TimeoutException overLimit) {
            // It may have ended by itself meanwhile.
            cluster.cancelJob(job).exceptionally(ended -> null).get();
            result.get();
            ChecksumSink.takeTotals();
            return "over";
        }
        long finished = whenAllReached(cluster, job, ExecutionState.FINISHED);
        return "done " + (finished - whenAllReached(cluster, job, ExecutionState.RUNNING)) + " " + ChecksumSink.takeTotals();
    }

    /** When the last task did, or 0. A task is RUNNING once it has compiled its code and opened its state. */
    private static long whenAllReached(MiniCluster cluster, JobID job, ExecutionState state) throws Exception {
        long latest = 0;
        for (var task : cluster.getArchivedExecutionGraph(job).get().getAllExecutionVertices()) {
            if (task.getStateTimestamp(state) == 0) {
                return 0;
            }
            latest = Math.max(latest, task.getStateTimestamp(state));
        }
        return latest;
    }
}
