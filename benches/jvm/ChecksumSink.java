import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.binary.BinaryStringData;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.types.RowKind;

/**
 * The connector "checksum". It stores nothing: it adds up a hash of each row, less those that are retracted, which
 * leaves the checksum of the final result. `checksum` in flink.py computes the same in SQL.
 */
public final class ChecksumSink implements DynamicTableSinkFactory {
    private static final long PRIME = 2_147_483_647;
    private static final AtomicLong ROWS = new AtomicLong(), SUM = new AtomicLong();

    static String takeTotals() {
        return ROWS.getAndSet(0) + " " + SUM.getAndSet(0);
    }

    @Override
    public String factoryIdentifier() {
        return "checksum";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
        var columns = context.getPhysicalRowDataType().getLogicalType().getChildren();
        return new Table(columns.stream().map(column -> column.getTypeRoot()).toArray(LogicalTypeRoot[]::new));
    }

    private record Table(LogicalTypeRoot[] types) implements DynamicTableSink, Sink<RowData> {
        @Override
        public ChangelogMode getChangelogMode(ChangelogMode requested) {
            return ChangelogMode.all();
        }

        @Override
        public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context context) {
            return SinkV2Provider.of(this);
        }

        @Override
        public SinkWriter<RowData> createWriter(WriterInitContext context) {
            return new Writer(types);
        }

        @Override
        public DynamicTableSink copy() {
            return this;
        }

        @Override
        public String asSummaryString() {
            return "checksum";
        }
    }

    private static final class Writer implements SinkWriter<RowData> {
        private final LogicalTypeRoot[] types;
        private long rows, sum;

        Writer(LogicalTypeRoot[] types) {
            this.types = types;
        }

        @Override
        public void write(RowData row, SinkWriter.Context context) {
            long weighted = 0;
            for (int column = 0; column < types.length; column++) {
                weighted += row.isNullAt(column) ? 0 : number(row, column) * (2 * column + 1);
            }
            long hash = weighted % PRIME;
            int sign = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER ? 1 : -1;
            rows += sign;
            sum += sign * (hash * hash % PRIME);
        }

        /** Text counts by its length and last byte, so that checking costs Flink next to nothing. */
        private long number(RowData row, int column) {
            return switch (types[column]) {
                case BIGINT -> row.getLong(column);
                case TIMESTAMP_WITHOUT_TIME_ZONE -> row.getTimestamp(column, 3).getMillisecond();
                case VARCHAR -> {
                    var text = (BinaryStringData) row.getString(column);
                    text.ensureMaterialized();
                    int length = text.getSizeInBytes();
                    yield length == 0 ? 0 : length * 256L + text.byteAt(length - 1);
                }
                default -> throw new IllegalArgumentException("no checksum for " + types[column]);
            };
        }

        @Override
        public void flush(boolean endOfInput) {}

        @Override
        public void close() {
            ROWS.addAndGet(rows);
            SUM.addAndGet(sum);
        }
    }
}
