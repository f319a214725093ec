// What the analyzer writes into the page. Sizes are bytes, and times are nanoseconds since the start
// of the trace. It is private to the page, and may change in any version.

type Unit = "count" | "bytes" | "ns";
type Direction = "down" | "up";
type Label = [isSpan: 0 | 1, name: string, hash: number, shortName?: string];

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
    /** That have the same finding. The numbers are those of `pid`, the worst. */
    process_count: number;
    pool: string;
    span: string | null;
    site: Source;
    is_runtime: boolean;
    held_bytes: number;
    live_bytes: number;
}

interface Suspect extends Finding {
    growth_bytes: number;
    growth_error: number;
    evidence: string[];
    other_sites: Source[];
    /** From the allocator's caller outwards. The first amount is the caller's part. */
    callers: OutlineRow[];
    curve: [time: number, bytes: number][];
}

interface Holder {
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
    /** The last is the end of the run. Resident size is 0 where it was not sampled. */
    points: [time: number, live: number, resident: number][];
    peak_point: number;
    peak_resident_bytes: number;
    mark_count: number;
    marks: [time: number, name: string][];
    usual_stacking: string;
    stackings: Record<string, Stacking>;
}

interface Tree {
    is_pruned: boolean;
    /** 2 with a baseline. */
    sides: number;
    /**
     * For each node its parent and label, and for each side a count, a self record and a total
     * record. A label of -N stands for N pruned siblings.
     */
    nodes: number[];
    /** A value for each metric; in an estimate, then a standard error for each. */
    records: number[][];
    /** The nodes of spans that have an instance which did not end. */
    unfinished: number[];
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
    slowest: (Thread & {
        time_ns: number;
        start_ns: number;
        end_ns: number;
        label: string | null;
    })[];
    /** Null for the root. */
    span: string | null;
    unfinished_count: number;
    counter_count: number;
    counters: [name: string, digits: string][];
    sites: SiteCosts[];
}

interface OutlineRow {
    /** 0 for the first row, which is the whole. A row's parent is the last that is less deep. */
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
    time_ns: number;
    rows: OutlineRow[];
}

interface Excerpt {
    file: string;
    why_not: string | null;
    lines: [number: number, text: string][];
}

interface Sites {
    site_count: number;
    sites: SiteCosts[];
    /** Absent unless source code was asked for. */
    sources?: Excerpt[];
    spans: SpanDetails[];
}

/** See analyze/model/costs/window_table.h. Each array is a row of tuples, one after another. */
interface Slices {
    start_ns: number;
    slice_ns: number;
    /** A server has the sums of any run of these. */
    step_ns: number;
    count: number;
    /** These two: parent and label, as in a Tree. */
    spans: number[];
    stacks: number[];
    /** A span, a stack, and an index into `sites` or -1. */
    places: number[];
    /** A place, a kind, the first and the last slice, a count and an amount. */
    cells: number[];
}

interface Pinning {
    pinned_bytes: number;
    live_bytes: number;
    live_blocks: number;
}

interface Fragmentation {
    fragmentation?: Pinning & {
        pid: number;
        time_ns: number;
        resident_data_bytes: number;
        sites: (Pinning & { site: Source })[];
        remedies: string[];
    };
    no_fragmentation?: string;
}

interface Scope extends Replay, Sites {
    /** 0 for all processes. */
    pid: number;
    /** Null for the heap. */
    pool: string | null;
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
        more_suspects: number;
        more_others: number;
        suspects: Suspect[];
        others: Finding[];
    };
    pools: { name: string; totals: Totals }[];
    heap: Heap;
    holders: Retention;
    trees: Record<string, Record<Direction, Tree>>;
    slices?: Slices;
}

/** The label is -1 for spans of several names. */
type LaneBox = [
    start: number,
    duration: number,
    label: number,
    count: number,
    bytes: number,
    allocations: number,
    isUnfinished: number,
    detail?: string,
];

interface Thread {
    pid: number;
    tid: number;
    name: string;
}

interface Lane extends Thread {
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
    shortest_labelled_ns: number;
    lanes: Lane[];
}

interface Process {
    id: number;
    parent: number;
    pid: number;
    command: string;
    user: string | null;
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

interface ReportData extends Origin, Fragmentation {
    /** Only from a server: these three. The number rises as it reads on. */
    picture?: number;
    outlook?: "final" | "indexing" | "growing";
    read_to_ns?: number;
    version: string;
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
    pool_scopes: Scope[];
    labels: Label[];
}

/** What a server answers, by topic. See analyze/present/page/questions.h. */
interface Answers {
    state: { picture: number; read_events: number; event_count: number };
    report: ReportData;
    tree: { tree: Tree; matched: number[]; labels: Label[] };
    selection: Sites;
    window: Omit<Slices, "step_ns" | "spans" | "stacks"> & { picture: number };
    lanes: {
        lanes: Lane[];
        omitted_threads: number;
        omitted_levels: number;
        index_failure: string | null;
        labels: Label[];
    };
    matches: { matches: (Thread & { box: LaneBox })[]; may_have_more: boolean; labels: Label[] };
    fragmentation: Fragmentation;
}

/** Both ends belong to it. */
interface TimeRange {
    from: number;
    to: number;
}

/** A scope, with the data that came with it. */
interface Part {
    scope: Scope;
    data: ReportData;
    /** By which a server knows it. */
    key: Record<string, string | number | null>;
}

interface Page extends Part {
    report: ReportData;
    /** The chosen process and pool, over all of the run. */
    run: Part;
    /** The chosen window. `scope` is about it if `isOfWindow`, and else is that of `run`. */
    range: TimeRange | undefined;
    isOfWindow: boolean;
    /** The window's sums from the run's slices, to whose edges it is widened. */
    sums: import("./windows.js").WindowSums | undefined;
}

/** Fills `parent`, and returns what brings it up to date with the route. */
type View = (parent: HTMLElement, first: Page) => (page: Page) => void;
