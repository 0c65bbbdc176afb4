import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import java.util.concurrent.*;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.typeinfo.*;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.execution.SuppressRestartsException;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.datastream.*;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.*;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.OutputTag;

/**
 * Runs a plan as a Flink batch job, each of whose tasks pipes its records through a child process.
 *
 * The plan is a line of JSON on standard input, and the job is cancelled when that closes. Lines of JSON on standard
 * output give the progress, and last the outcome. There are no lambdas or generics, so that Janino can compile this.
 */
public class PipeJob {
    // A record is (channel, key, value). Its order is its timestamp, by which Flink sorts the records of one key.
    static final TypeInformation RECORD = new TupleTypeInfo(new TypeInformation[] {
        Types.INT, Types.STRING, PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO});
    // The kinds of frame. From 0 up, a frame is a record of that channel: a side input, or an output.
    static final int START = -1, PAUSE = -2, END = -3, NEXT = -4, DONE = -5, FAILED = -6, FAILED_FOR_GOOD = -7, MAIN = -8;
    static final byte[] NOTHING = new byte[0];
    static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] args) throws Exception {
        PrintStream driver = System.out;
        System.setOut(System.err);
        Map outcome;
        try {
            outcome = Collections.singletonMap("reports", run(driver));
        } catch (Throwable error) {
            outcome = Collections.singletonMap("error", ExceptionUtils.stringifyException(error));
        }
        tell(driver, outcome);
        System.exit(0);
    }

    static void tell(PrintStream driver, Map message) throws IOException {
        driver.write(JSON.writeValueAsBytes(message));
        driver.println();
    }

    static Map run(PrintStream driver) throws Exception {
        Map plan = (Map) JSON.readValue(new BufferedReader(new InputStreamReader(System.in)).readLine(), Map.class);
        Thread driverIsThere = new UntilInputCloses();
        driverIsThere.setDaemon(true);
        driverIsThere.start();
        // Not the factory method, which ignores a remote target.
        StreamExecutionEnvironment env = new StreamExecutionEnvironment(Configuration.fromMap((Map) plan.get("conf")));
        addStages(env, (List) plan.get("stages"), (List) plan.get("command"));
        JobClient job = env.executeAsync((String) plan.get("name"));
        Future result = job.getJobExecutionResult();
        while (driverIsThere.isAlive()) {
            try {
                return ((JobExecutionResult) result.get(500L, TimeUnit.MILLISECONDS)).getAllAccumulatorResults();
            } catch (TimeoutException running) {
                tellProgress(driver, job);
            }
        }
        job.cancel().get(10L, TimeUnit.SECONDS);
        return ((JobExecutionResult) result.get(10L, TimeUnit.SECONDS)).getAllAccumulatorResults();
    }

    static void tellProgress(PrintStream driver, JobClient job) {
        try {
            Map reports = (Map) job.getAccumulators().get(5L, TimeUnit.SECONDS), finished = new HashMap();
            for (Object stage : reports.keySet()) finished.put(stage, Integer.valueOf(((List) reports.get(stage)).size()));
            tell(driver, Collections.singletonMap("finished", finished));
        } catch (Exception justEnded) {
            // The job's result says all that matters.
        }
    }

    static void addStages(StreamExecutionEnvironment env, List stages, List command) {
        Map channels = new HashMap();
        for (Object each : stages) {
            Map stage = (Map) each;
            String name = (String) stage.get("name"), route = (String) stage.get("route");
            List sides = (List) stage.get("sides");
            DataStream main = union(env, channels, (List) stage.get("inputs"), route.equals("impulse") ? 1 : 0);
            if (route.equals("group")) main = main.keyBy(new Key(), Types.STRING);
            else main = main.rebalance();
            Pipe pipe = new Pipe();
            if (!sides.isEmpty() && !route.equals("group")) pipe = new SidesFirst();
            pipe.stage = (String) stage.get("number");
            pipe.command = command;
            pipe.code = Base64.getDecoder().decode((String) stage.get("code"));
            SingleOutputStreamOperator out = sides.isEmpty()
                    ? main.transform(name, RECORD, (OneInputStreamOperator) pipe)
                    : union(env, channels, sides, 0).broadcast().connect(main).transform(name, RECORD, (TwoInputStreamOperator) pipe);
            out.setParallelism(((Integer) stage.get("tasks")).intValue());
            for (Object channel : (List) stage.get("outputs")) {
                channels.put(channel, out.getSideOutput(new OutputTag(channel.toString(), RECORD)));
            }
        }
    }

    /** With no channels to read, the stream is `empties` empty records. */
    static DataStream union(StreamExecutionEnvironment env, Map channels, List numbers, int empties) {
        if (numbers.isEmpty()) {
            return env.fromData((Collection) Collections.nCopies(empties, new Tuple3(Integer.valueOf(0), "", NOTHING)), RECORD);
        }
        DataStream all = (DataStream) channels.get(numbers.get(0));
        for (Object number : numbers.subList(1, numbers.size())) all = all.union(new DataStream[] {(DataStream) channels.get(number)});
        return all;
    }

    public static class UntilInputCloses extends Thread {
        public void run() {
            try {
                System.in.read();
            } catch (IOException closed) {
                // As good as the end.
            }
        }
    }

    public static class Key implements KeySelector {
        public Object getKey(Object record) { return ((Tuple3) record).f1; }
    }

    /** A child process. Idle ones are kept for later tasks, until Flink releases the job's classes. */
    public static class Child implements Closeable, Runnable {
        static final Deque IDLE = new ConcurrentLinkedDeque();
        static final int STEP = 1 << 16; // Java copies all that one call reads or writes
        final Process process;
        final DataInputStream in;
        final DataOutputStream out;

        Child(List command) throws IOException {
            process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
            in = new DataInputStream(process.getInputStream());
            out = new DataOutputStream(process.getOutputStream());
        }

        static Child take(List command) {
            for (Child idle = (Child) IDLE.poll(); idle != null; idle = (Child) IDLE.poll()) {
                if (idle.process.isAlive()) return idle;
            }
            try {
                return new Child(command);
            } catch (IOException error) {
                throw new SuppressRestartsException(error);
            }
        }

        /** A frame is its kind, its order, the lengths of its key and its value, and then those two. */
        void write(int kind, long order, String key, byte[] value) throws IOException {
            out.writeInt(kind);
            out.writeLong(order);
            out.writeInt(key.length());
            out.writeInt(value.length);
            out.write(key.getBytes(StandardCharsets.ISO_8859_1));
            for (int at = 0; at < value.length; at += STEP) out.write(value, at, Math.min(STEP, value.length - at));
        }

        byte[] fill(byte[] bytes) throws IOException {
            for (int at = 0; at < bytes.length; at += STEP) in.readFully(bytes, at, Math.min(STEP, bytes.length - at));
            return bytes;
        }

        public void close() { process.destroyForcibly(); }

        public void run() { close(); }
    }

    /** One task. It adds one report to the accumulator of its stage: the child's, or an empty one if it had no input. */
    public static class Pipe extends AbstractStreamOperator implements OneInputStreamOperator, TwoInputStreamOperator {
        static final int BYTES_A_TURN = 1 << 18;
        String stage;
        List command;
        byte[] code;
        transient Child child;
        transient int unanswered;

        public void processElement(StreamRecord record) throws Exception { processElement2(record); }

        public void processElement1(StreamRecord side) throws Exception {
            Tuple3 record = (Tuple3) side.getValue();
            send(((Integer) record.f0).intValue(), "", (byte[]) record.f2);
        }

        public void processElement2(StreamRecord main) throws Exception {
            Tuple3 record = (Tuple3) main.getValue();
            send(MAIN, (String) record.f1, (byte[]) record.f2);
        }

        public void finish() throws Exception {
            ListAccumulator reports = new ListAccumulator();
            reports.add(child == null ? NOTHING : send(END, "", NOTHING));
            getRuntimeContext().addAccumulator(stage, reports);
            if (child == null) return;
            getContainingTask().getCancelables().unregisterCloseable(child);
            Child.IDLE.push(child);
            child = null;
        }

        public void close() throws Exception {
            if (child != null) child.close();
            super.close();
        }

        /** For END, returns the task's report. */
        byte[] send(int kind, String key, byte[] value) throws Exception {
            try {
                if (child == null) start();
                child.write(kind, 0L, key, value);
                unanswered += 100 + key.length() + value.length;
                if (kind != END && unanswered < BYTES_A_TURN) return null;
                if (kind != END) child.write(PAUSE, 0L, "", NOTHING);
                child.out.flush();
                unanswered = 0;
                return readAnswer();
            } catch (IOException error) {
                if (!child.process.waitFor(2L, TimeUnit.SECONDS)) throw error;
                throw new IOException("A Python worker ended with status " + child.process.exitValue());
            }
        }

        void start() throws IOException {
            child = Child.take(command);
            getRuntimeContext().registerUserCodeClassLoaderReleaseHookIfAbsent("child " + child.process.pid(), child);
            getContainingTask().getCancelables().registerCloseable(child); // an interrupt does not end a pipe's read
            child.write(START, (long) getRuntimeContext().getTaskInfo().getIndexOfThisSubtask(), "", code);
        }

        byte[] readAnswer() throws IOException {
            while (true) {
                int kind = child.in.readInt();
                long order = child.in.readLong();
                byte[] key = new byte[child.in.readInt()], value = new byte[child.in.readInt()];
                String text = new String(child.fill(key), StandardCharsets.ISO_8859_1);
                child.fill(value);
                if (kind == NEXT || kind == DONE) return value;
                if (kind < 0) {
                    RuntimeException error = new RuntimeException(new String(value, StandardCharsets.UTF_8));
                    if (kind == FAILED_FOR_GOOD) throw new SuppressRestartsException(error);
                    throw error;
                }
                output.collect(new OutputTag("" + kind, RECORD), new StreamRecord(new Tuple3(Integer.valueOf(kind), text, value), order));
            }
        }
    }

    /** Flink reads a broadcast first only where the other input is keyed, and there it refuses this interface. */
    public static class SidesFirst extends Pipe implements InputSelectable, BoundedMultiInput {
        transient boolean sidesRead;

        public void endInput(int input) { if (input == 1) sidesRead = true; }

        public InputSelection nextSelection() { return sidesRead ? InputSelection.SECOND : InputSelection.FIRST; }
    }
}
