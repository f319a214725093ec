// What the analyzer writes into the page. Sizes are bytes, and times are nanoseconds since the start
// of the trace. It is private to the page, and may change in any version.

type Unit = "count" | "bytes" | "ns";
type Direction = "down" | "up";
type Label = [isSpan: 0 | 1, name: string, shortName?: string];

interface Source {
    function: string;
    file: string | null;
    line: number;
}

interface Totals {
    allocations: number;
    allocated_bytes: number;
    deallocations: number;
    freed_bytes: number;
    live_blocks: number;
    live_bytes: number;
    left_blocks: number;
    left_bytes: number;
    left_by_processes: number;
    peak_bytes: number;
    peak_time_ns: number;
    temporary_allocations: number;
    standard_errors?: Record<string, number>;
    upper_bounds?: Record<string, number>;
}

interface Replay {
    complete: boolean;
    warnings: string[];
    estimated: boolean;
    sample_interval_bytes: number;
    zero_bound_bytes: number;
    splits_live: boolean;
    running_processes: number;
    totals: Totals;
    /** What the CPU samples cover, in words; null if CPU time was not sampled. */
    cpu_coverage: string | null;
    span_count: number;
    thread_count: number;
}

interface Finding {
    verdict: "leaked" | "growing" | "bounded" | "one-time";
    certainty: "proven" | "likely" | "unsure";
    pid: number;
    pool: string;
    path: number;
    span: string | null;
    site: Source;
    is_runtime: boolean;
    held_bytes: number;
    live_bytes: number;
}

interface Suspect extends Finding {
    growth_bytes: number;
    evidence: string[];
    other_sites: Source[];
    stack: Source[];
    is_stack_cut: boolean;
    curve: [time: number, bytes: number][];
}

interface Holder {
    path?: number;
    span?: string | null;
    site?: Source;
}

interface Stacking {
    /** The first holders are the layers. Each point has one more layer, for all the others. */
    layer_count: number;
    holders: Holder[];
    points: { layers: number[]; held: [holder: number, bytes: number][]; rest: number }[];
}

interface Heap {
    points: [time: number, live: number, resident: number][];
    peak_point: number;
    peak_resident_bytes: number;
    mark_count: number;
    marks: [time: number, name: string][];
    stackings: Record<string, Stacking>;
}

interface Tree {
    is_pruned: boolean;
    /**
     * Parent, label, span path, count, self record and total record; then the last three again for
     * the baseline. A label of -N stands for N pruned siblings.
     */
    nodes: number[][];
    /** A value for each metric; in an estimate, then a standard error for each. */
    records: number[][];
}

interface SiteCosts {
    site: Source;
    allocations: number;
    allocated_bytes: number;
    peak_bytes: number;
    live_bytes: number;
}

interface Distribution {
    metric: number;
    samples: number;
    min: number;
    median: number;
    p90: number;
    p99: number;
    max: number;
    mean: number;
    stddev: number;
    quantile_error: number;
    bars: [low: number, high: number, count: number][];
}

interface SpanDetails {
    distributions: Distribution[];
    slowest: { time_ns: number; start_ns: number; end_ns: number; label: string | null }[];
    path: number;
    unfinished_count: number;
    counter_count: number;
    counters: [name: string, digits: string][];
    sites: SiteCosts[];
}

interface HolderRow {
    /** 0 for the first row, which is the whole heap. A row's parent is the last that is less deep. */
    depth: number;
    /** Absent in the sum of the siblings that were left out. */
    site?: Source;
    /** How many siblings it sums; of a holder, how many children it has if all were left out. */
    left_out: number;
    /** Retained bytes and blocks, then what it gained of each. */
    amounts: number[];
}

interface Retention {
    /** Which scan it is; without rows, why there is none. */
    subject: string;
    is_compared: boolean;
    notes: string[];
    rows: HolderRow[];
}

interface Scope extends Replay {
    /** 0 for all processes. */
    pid: number;
    start_ns: number;
    end_ns: number;
    leaks: {
        conclusion: string;
        notes: string[];
        scanned_processes: number;
        unscanned_processes: number;
        lost_bytes: number;
        lost_blocks: number;
        indirectly_lost_bytes: number;
        indirectly_lost_blocks: number;
        suspect_count: number;
        other_count: number;
        suspects: Suspect[];
        others: Finding[];
    };
    pools: { name: string; totals: Totals }[];
    heap: Heap;
    holders: Retention;
    trees: Record<string, Record<Direction, Tree>>;
    spans: SpanDetails[];
}

/** The label is -1 for spans of several names. */
type LaneBox = [
    start: number,
    duration: number,
    label: number,
    count: number,
    bytes: number,
    detail?: string,
];

interface Lane {
    pid: number;
    tid: number;
    name: string;
    span_count: number;
    rows: LaneBox[][];
}

interface Task {
    pid: number;
    box: LaneBox;
    time_ns: number;
    /** The start and the end of each. */
    waits: number[];
}

interface Threads {
    tasks: Task[];
    omitted_tasks: number;
    shortest_wait_ns: number;
    resolution_ns: number;
    omitted_threads: number;
    too_deep: number;
    lacks_labels: boolean;
    lanes: Lane[];
}

interface Process {
    id: number;
    parent: number;
    pid: number;
    command: string;
    forked: boolean;
    end: string;
    totals: Totals;
}

interface Origin {
    file: string;
    started: string;
    /** Where a partial trace begins and ends, in words. */
    part: string | null;
}

interface ReportData extends Origin {
    version: string;
    pool: string | null;
    thread: string | null;
    has_all_frames: boolean;
    metrics: { key: string; title: string; unit: Unit; needs_spans: boolean }[];
    baseline?: Replay & Origin;
    whole: Scope;
    threads: Threads;
    process_count: number;
    /** The first process, then those with the greatest peaks. */
    processes: Process[];
    process_scopes: Scope[];
    labels: Label[];
}

interface Page {
    report: ReportData;
    scope: Scope;
}

/** Fills `parent`, and returns what brings it up to date with the route. */
type View = (page: Page, parent: HTMLElement) => () => void;
