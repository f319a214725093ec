// Works out the tree of processes, and how each ended, by following their entries in order of time.
#include "analyze/read/cursor.h"
#include "analyze/read/opening.h"
#include "analyze/support/text.h"

#include <string.h>
#include <sys/wait.h>

// A program that began to load this shortly before a running trace was opened may yet appear.
enum { LOADING_GRACE_NS = 500 * 1000 * 1000 };

#define REMOVED_ID (NO_ID - 1) // an id_map cannot forget a key

enum { SHELL_PID = 0, SMALLEST_PAGE_BYTES = 4096 };

struct exec_attempt {
    struct untraced_program program;
    uint32_t pid_namespace;
    uint32_t writer;
    uint32_t earlier_shell; // of the same writer, still open when this one began; or NO_ID
    uint64_t time_ns;
    bool is_open;
    bool is_explained; // it failed, or the new program is in the trace
};

// A pid is unique only in its namespace, so the keys of these maps hold both.
struct table_builder {
    struct trace *trace;
    struct id_map by_key;
    struct id_map by_pid;               // the latest image, until it is reaped
    struct id_map attempts_by_pid;      // the latest
    struct id_map attempts_by_bare_pid; // for a program whose namespace is new or unknown
    struct id_map shells_by_writer;     // the latest attempt of system or popen that is open
    ARRAY(struct exec_attempt) attempts;
    uint64_t malformed_entries;
};

static struct trace_process *process_at(const struct table_builder *builder, uint32_t id) {
    return &builder->trace->processes.items[id];
}

static uint32_t find_pid(const struct table_builder *builder, uint32_t pid_namespace,
                         uint32_t pid) {
    uint32_t id = id_map_find(&builder->by_pid, id_pair(pid_namespace, pid));
    return id == REMOVED_ID ? NO_ID : id;
}

// `spananalyze record` writes without a key, from the namespace of the first process.
static uint32_t namespace_of(const struct table_builder *builder, uint32_t writer) {
    writer = writer == NO_ID ? 0 : writer;
    return writer < builder->trace->processes.count ? process_at(builder, writer)->pid_namespace
                                                    : 0;
}

static uint64_t optional_varint(struct cursor *body, uint64_t otherwise) {
    return cursor_left(body) ? cursor_varint(body) : otherwise;
}

static char *copy_text(struct byte_range text) {
    return xasprintf("%.*s", (int)text.size, (const char *)text.bytes);
}

static char *join_arguments(struct byte_range arguments) {
    char *command = memcpy(xcalloc(arguments.size + 1, 1), arguments.bytes, arguments.size);
    for (size_t i = 0; i + 1 < arguments.size; i++)
        if (command[i] == '\0')
            command[i] = ' ';
    return command;
}

static char *quote_arguments(struct byte_range arguments) {
    char *command = xstrdup("");
    for (size_t start = 0; start < arguments.size;) {
        char *word =
            copy_text((struct byte_range){arguments.bytes + start, arguments.size - start});
        char *quoted = text_quote_for_shell(word);
        char *longer = xasprintf("%s%s%s", command, start ? " " : "", quoted);
        start += strlen(word) + 1;
        free(word);
        free(quoted);
        free(command);
        command = longer;
    }
    return command;
}

static uint32_t add_process(struct table_builder *builder, struct trace_process process) {
    process.successor = NO_ID;
    if (process.page_bytes < SMALLEST_PAGE_BYTES || process.page_bytes & (process.page_bytes - 1))
        process.page_bytes = SMALLEST_PAGE_BYTES;
    process.end_ns = process.start_ns;
    ARRAY_PUSH(&builder->trace->processes, process);
    uint32_t id = (uint32_t)builder->trace->processes.count - 1;
    id_map_set(&builder->by_key, process.key, id);
    return id;
}

static uint32_t find_or_add_placeholder(struct table_builder *builder, uint64_t key,
                                        uint64_t time_ns) {
    uint32_t id = id_map_find(&builder->by_key, key);
    if (id != NO_ID)
        return id;
    return add_process(builder, (struct trace_process){
                                    .key = key,
                                    .parent = NO_ID,
                                    .is_placeholder = true,
                                    .executable = xstrdup(""),
                                    .command = xstrdup("[unknown]"),
                                    .allocator = xstrdup(""),
                                    .start_ns = time_ns,
                                });
}

static void set_end(struct trace_process *process, enum process_end end, int code,
                    uint64_t time_ns) {
    process->end = end;
    process->end_code = code;
    process->end_ns = time_ns > process->start_ns ? time_ns : process->start_ns;
}

static struct exec_attempt *open_attempt(const struct table_builder *builder,
                                         const struct id_map *map, uint64_t key) {
    uint32_t index = id_map_find(map, key);
    return index < builder->attempts.count && builder->attempts.items[index].is_open
               ? &builder->attempts.items[index]
               : NULL;
}

// The pid's open attempt, or NULL. It is then no longer open.
static struct exec_attempt *take_attempt(struct table_builder *builder, uint32_t pid_namespace,
                                         uint32_t pid) {
    struct exec_attempt *attempt =
        open_attempt(builder, &builder->attempts_by_pid, id_pair(pid_namespace, pid));
    if (attempt)
        attempt->is_open = false;
    return attempt;
}

static bool replaces_its_writer(const struct table_builder *builder,
                                const struct exec_attempt *attempt) {
    return attempt->writer != NO_ID &&
           process_at(builder, attempt->writer)->pid == attempt->program.pid;
}

static struct exec_attempt *take_attempt_for(struct table_builder *builder,
                                             const struct trace_process *process,
                                             uint32_t outer_pid) {
    struct exec_attempt *attempt = take_attempt(builder, process->pid_namespace, process->pid);
    if (attempt)
        return attempt;
    // The first process of a namespace was spawned under its outer pid, or came from vfork.
    attempt = outer_pid ? open_attempt(builder, &builder->attempts_by_bare_pid, outer_pid) : NULL;
    if (!attempt)
        attempt = open_attempt(builder, &builder->attempts_by_bare_pid, process->pid);
    if (!attempt || (process->pid_namespace && attempt->pid_namespace &&
                     (process->parent_pid || replaces_its_writer(builder, attempt))))
        return NULL;
    attempt->is_open = false;
    return attempt;
}

static void explain_shell_of(struct table_builder *builder, uint32_t writer) {
    struct exec_attempt *shell = open_attempt(builder, &builder->shells_by_writer, writer);
    if (!shell)
        return;
    shell->is_explained = true;
    id_map_set(&builder->shells_by_writer, writer,
               shell->earlier_shell == NO_ID ? REMOVED_ID : shell->earlier_shell);
}

// Finds who started an image that was not forked.
static void link_new_program(struct table_builder *builder, struct trace_process *process,
                             uint32_t outer_pid) {
    struct exec_attempt *attempt = take_attempt_for(builder, process, outer_pid);
    uint32_t same_pid = find_pid(builder, process->pid_namespace, process->pid);
    uint64_t exec_ns = process->start_ns;
    if (attempt) {
        attempt->is_explained = true;
        process->parent = attempt->writer;
        process->is_exec = replaces_its_writer(builder, attempt);
        exec_ns = attempt->time_ns;
    } else {
        process->parent = find_pid(builder, process->pid_namespace, process->parent_pid);
        explain_shell_of(builder, process->parent);
        // By a call that no hook saw.
        process->is_exec =
            same_pid != NO_ID && process_at(builder, same_pid)->end == PROCESS_VANISHED;
        process->parent = process->is_exec ? same_pid : process->parent;
    }
    if (process->is_exec) {
        struct trace_process *replaced = process_at(builder, process->parent);
        process->outer_pid_key = replaced->outer_pid_key;
        set_end(replaced, PROCESS_EXECED, 0, exec_ns);
        replaced->successor = (uint32_t)builder->trace->processes.count;
    }
}

static void read_process(struct table_builder *builder, uint64_t key, uint64_t time_ns,
                         struct cursor *body) {
    struct trace_process process = {.key = key, .start_ns = time_ns};
    process.pid = cursor_varint32(body);
    process.parent_pid = cursor_varint32(body);
    uint64_t forked_from = cursor_varint(body);
    uint64_t fork_ns = trace_time_ns(builder->trace, cursor_varint(body));
    process.forking_thread = cursor_varint32(body);
    process.flags = cursor_varint32(body);
    process.sample_interval_bytes = cursor_varint(body);
    struct byte_range executable = cursor_text(body);
    struct byte_range arguments = cursor_text(body);
    struct byte_range allocator = cursor_text(body);
    process.pid_namespace = (uint32_t)optional_varint(body, 0);
    uint32_t outer_pid = (uint32_t)optional_varint(body, 0);
    process.page_bytes = optional_varint(body, 0);
    uint32_t known = id_map_find(&builder->by_key, key);
    if (known != NO_ID && process_at(builder, known)->start_ns == time_ns)
        return; // stated again for a ring
    if (key == forked_from || known != NO_ID)
        cursor_fail(body);
    if (body->failed)
        return;
    process.executable = copy_text(executable);
    process.command = join_arguments(arguments);
    process.allocator = copy_text(allocator);
    if (!builder->trace->processes.count && !(process.flags & PROCESS_COMMAND_CUT))
        process.shell_command = quote_arguments(arguments);
    if (forked_from && builder->trace->late_cause &&
        id_map_find(&builder->by_key, forked_from) == NO_ID) {
        process.starts_late = true; // its parent has been idle since the start, or has ended
        process.parent = NO_ID;
    } else if (forked_from) {
        process.is_fork = true;
        process.fork_ns = fork_ns < time_ns ? fork_ns : time_ns;
        process.parent = find_or_add_placeholder(builder, forked_from, process.fork_ns);
    } else {
        link_new_program(builder, &process, outer_pid);
    }
    // Without /proc a process cannot tell its namespace.
    if (!process.pid_namespace && process.parent != NO_ID &&
        (process.parent_pid || process.is_exec))
        process.pid_namespace = namespace_of(builder, process.parent);
    if (outer_pid && process.parent != NO_ID && !process.is_exec)
        process.outer_pid_key = id_pair(namespace_of(builder, process.parent), outer_pid);
    if (process.is_fork)
        take_attempt(builder, process.pid_namespace, process.pid); // the pid was reused
    uint32_t id = add_process(builder, process);
    id_map_set(&builder->by_pid, id_pair(process.pid_namespace, process.pid), id);
    if (process.outer_pid_key)
        id_map_set(&builder->by_pid, process.outer_pid_key, id);
}

static void read_exec(struct table_builder *builder, uint64_t key, uint64_t time_ns,
                      struct cursor *body) {
    struct exec_attempt attempt = {
        .writer = id_map_find(&builder->by_key, key), .time_ns = time_ns, .is_open = true};
    uint32_t pid = attempt.program.pid = cursor_varint32(body);
    struct byte_range path = cursor_text(body);
    attempt.program.is_diagnosed = cursor_left(body);
    uint64_t obstacle = optional_varint(body, OBSTACLE_NONE);
    attempt.program.obstacle = obstacle < OBSTACLE_COUNT ? obstacle : OBSTACLE_NONE;
    attempt.program.user = (uint32_t)optional_varint(body, 0);
    if (body->failed)
        return;
    attempt.program.path = copy_text(path);
    attempt.pid_namespace = namespace_of(builder, attempt.writer);
    uint32_t index = (uint32_t)builder->attempts.count;
    if (pid != SHELL_PID) {
        id_map_set(&builder->attempts_by_pid, id_pair(attempt.pid_namespace, pid), index);
        id_map_set(&builder->attempts_by_bare_pid, pid, index);
    } else if (attempt.writer != NO_ID) {
        attempt.program.pid = process_at(builder, attempt.writer)->pid;
        attempt.earlier_shell = id_map_find(&builder->shells_by_writer, attempt.writer);
        if (attempt.program.obstacle == OBSTACLE_NONE)
            id_map_set(&builder->shells_by_writer, attempt.writer, index);
    }
    ARRAY_PUSH(&builder->attempts, attempt);
    if (pid != SHELL_PID && replaces_its_writer(builder, &attempt))
        set_end(process_at(builder, attempt.writer), PROCESS_EXECED, 0, time_ns);
}

static void read_exec_failed(struct table_builder *builder, uint32_t pid_namespace,
                             struct cursor *body) {
    struct exec_attempt *attempt = take_attempt(builder, pid_namespace, cursor_varint32(body));
    if (!attempt)
        return;
    attempt->is_explained = true;
    if (!replaces_its_writer(builder, attempt))
        return;
    struct trace_process *writer = process_at(builder, attempt->writer);
    if (writer->end == PROCESS_EXECED)
        writer->end = PROCESS_VANISHED;
}

static void read_child_end(struct table_builder *builder, uint32_t pid_namespace, uint64_t time_ns,
                           struct cursor *body) {
    uint32_t pid = cursor_varint32(body);
    int status = (int)(cursor_varint(body) & 0xffff);
    if (body->failed || !(WIFEXITED(status) || WIFSIGNALED(status)))
        return;
    uint32_t id = find_pid(builder, pid_namespace, pid);
    id_map_set(&builder->by_pid, id_pair(pid_namespace, pid), REMOVED_ID);
    if (take_attempt(builder, pid_namespace, pid) || id == NO_ID)
        return; // what ended was not traced
    struct trace_process *process = process_at(builder, id);
    if (take_attempt(builder, process->pid_namespace, process->pid))
        return;
    uint64_t end_ns = process->has_exit_entry ? process->end_ns : time_ns;
    if (WIFSIGNALED(status))
        set_end(process, PROCESS_SIGNALLED, WTERMSIG(status), end_ns);
    else
        set_end(process, PROCESS_EXITED, WEXITSTATUS(status), end_ns);
}

static void read_notice(struct trace_process *process, struct cursor *body) {
    uint64_t notice = cursor_varint(body);
    uint64_t count = cursor_varint(body);
    if (notice == NOTICE_PRIVATE_BUFFER)
        process->has_private_buffer = true;
    else if (notice == NOTICE_EVENTS_ABANDONED)
        process->abandoned_events += count;
    else if (notice == NOTICE_STACKS_CHECKED)
        process->stacks_checked += count;
    else if (notice == NOTICE_STACKS_DIFFERED)
        process->stacks_differed += count;
    else if (notice == NOTICE_HAS_TASKS)
        process->has_tasks = true;
    else if (notice == NOTICE_HAS_SPANS)
        process->has_spans = true;
    else if (notice == NOTICE_NEEDS_HISTORY)
        process->needs_history = true;
    else if (notice == NOTICE_CPU_SAMPLED)
        process->cpu_hz = (uint32_t)count;
    else if (notice == NOTICE_CPU_NOT_SAMPLED)
        process->cpu_errno = (int)count;
    else if (notice >= NOTICE_INNER_ALLOCATOR && notice <= NOTICE_DEEP_BINDING &&
             !process->bypass) {
        process->bypass = (enum process_notice)notice;
        process->bypass_subject = copy_text(cursor_text(body));
    }
}

static void replace_text(char **kept, struct byte_range text) {
    free(*kept);
    *kept = text.size ? copy_text(text) : NULL;
}

static void read_title(struct trace_process *process, struct cursor *body) {
    cursor_varint(body); // the user's id
    replace_text(&process->user, cursor_text(body));
    replace_text(&process->title, cursor_text(body));
}

static void read_own_entry(struct trace_process *process, uint32_t kind, uint64_t time_ns,
                           struct cursor *body) {
    if (kind == ENTRY_EXIT) {
        set_end(process, PROCESS_EXITED, (int)(cursor_varint(body) & 0xff), time_ns);
        process->has_exit_entry = true;
    } else if (kind == ENTRY_SALVAGED || kind == ENTRY_DETACH) {
        process->was_salvaged = true;
    } else if (kind == ENTRY_TITLE) {
        read_title(process, body);
    } else {
        read_notice(process, body);
    }
}

static void read_entry_body(struct table_builder *builder, const struct trace_entry *entry,
                            struct cursor *body) {
    uint64_t key = entry->process_key;
    uint64_t time_ns = trace_time_ns(builder->trace, entry->written.ticks);
    uint32_t pid_namespace = namespace_of(builder, id_map_find(&builder->by_key, key));
    switch (entry->kind) {
    case ENTRY_PROCESS:
        return read_process(builder, key, time_ns, body);
    case ENTRY_EXEC:
        return read_exec(builder, key, time_ns, body);
    case ENTRY_EXEC_FAILED:
        return read_exec_failed(builder, pid_namespace, body);
    case ENTRY_CHILD_END:
        return read_child_end(builder, pid_namespace, time_ns, body);
    default:
        return read_own_entry(process_at(builder, find_or_add_placeholder(builder, key, time_ns)),
                              entry->kind, time_ns, body);
    }
}

static int compare_entry_times(const void *left_entry, const void *right_entry) {
    const struct trace_entry *left = left_entry, *right = right_entry;
    return compare_numbers(left->written.ticks, right->written.ticks)
               ?: compare_numbers(left->offset, right->offset);
}

static void read_entries(struct table_builder *builder) {
    const struct trace *trace = builder->trace;
    ARRAY(struct trace_entry) entries = {0};
    for (size_t i = 0; i < trace->entries.count; i++)
        if ((trace->entries.items[i].kind >= ENTRY_PROCESS &&
             trace->entries.items[i].kind <= ENTRY_NOTICE) ||
            trace->entries.items[i].kind == ENTRY_TITLE ||
            trace->entries.items[i].kind == ENTRY_DETACH)
            ARRAY_PUSH(&entries, trace->entries.items[i]);
    ARRAY_SORT(&entries, compare_entry_times);
    for (size_t i = 0; i < entries.count; i++) {
        const struct trace_entry *entry = &entries.items[i];
        if (trace->is_running && entry->written.ticks > trace->snapshot_ticks &&
            (entry->kind == ENTRY_PROCESS || entry->kind == ENTRY_TITLE ||
             (entry->process_key && id_map_find(&builder->by_key, entry->process_key) == NO_ID)))
            continue; // of a process that began after the snapshot
        uint8_t *bytes = trace_entry_body(trace, entry);
        struct cursor body = {.failed = true};
        if (bytes) {
            body = cursor_over(bytes, entry->body_bytes);
            read_entry_body(builder, entry, &body);
        }
        builder->malformed_entries += body.failed;
        free(bytes);
    }
    free(entries.items);
}

static void assign_chunks(struct table_builder *builder) {
    struct trace *trace = builder->trace;
    for (size_t i = 0; i < trace->chunks.count; i++) {
        struct trace_chunk *chunk = &trace->chunks.items[i];
        uint64_t base_ns = trace_time_ns(trace, chunk->base_ticks);
        chunk->process = find_or_add_placeholder(builder, chunk->process_key, base_ns);
        struct trace_process *process = process_at(builder, chunk->process);

        process->has_chunks = true;
        if (process->is_placeholder && base_ns < process->start_ns)
            process->start_ns = base_ns;
        if (process->end == PROCESS_VANISHED && base_ns > process->end_ns)
            process->end_ns = base_ns;
    }
}

static void settle_ends(struct trace *trace, const struct id_map *running_keys) {
    trace->end_ns = trace->is_running ? trace_time_ns(trace, trace->snapshot_ticks) : 0;
    for (size_t i = 0; i < trace->processes.count; i++) {
        struct trace_process *process = &trace->processes.items[i];
        bool was_alive =
            process->end == PROCESS_VANISHED && id_map_find(running_keys, process->key) != NO_ID;
        if (trace->is_running && (was_alive || process->end_ns > trace->end_ns))
            set_end(process, PROCESS_RUNNING, 0, trace->end_ns);
        if (process->end_ns > trace->end_ns)
            trace->end_ns = process->end_ns;
        if (process->sample_interval_bytes > trace->sample_interval_bytes)
            trace->sample_interval_bytes = process->sample_interval_bytes;
        trace->has_tasks |= process->has_tasks;
    }
}

static void list_untraced_programs(struct table_builder *builder) {
    struct trace *trace = builder->trace;
    for (size_t i = 0; i < builder->attempts.count; i++) {
        struct exec_attempt *attempt = &builder->attempts.items[i];
        if (attempt->is_explained || attempt->time_ns < trace->start_ns ||
            (trace->is_running && attempt->time_ns + LOADING_GRACE_NS > trace->end_ns))
            free(attempt->program.path);
        else
            ARRAY_PUSH(&trace->untraced, attempt->program);
    }
}

void build_process_table(struct opening *opening) {
    struct trace *trace = opening->trace;
    release_process_table(trace);
    struct table_builder builder = {.trace = trace};
    read_entries(&builder);
    // Times count from when the first process began to create the trace, so it starts at 0.
    if (trace->processes.count && !trace->processes.items[0].is_placeholder && !trace->late_cause)
        trace->processes.items[0].start_ns = 0;
    assign_chunks(&builder);
    settle_ends(trace, &opening->running_keys);
    list_untraced_programs(&builder);
    if (builder.malformed_entries)
        health_warn(&trace->health, HEALTH_INCOMPLETE,
                    "skipped %" PRIu64 " malformed record%s about processes",
                    builder.malformed_entries, plural(builder.malformed_entries));
    free(builder.attempts.items);
    id_map_release(&builder.by_key);
    id_map_release(&builder.by_pid);
    id_map_release(&builder.attempts_by_pid);
    id_map_release(&builder.attempts_by_bare_pid);
    id_map_release(&builder.shells_by_writer);
}

void release_process_table(struct trace *trace) {
    for (size_t i = 0; i < trace->processes.count; i++) {
        free(trace->processes.items[i].executable);
        free(trace->processes.items[i].command);
        free(trace->processes.items[i].allocator);
        free(trace->processes.items[i].title);
        free(trace->processes.items[i].user);
        free(trace->processes.items[i].shell_command);
        free(trace->processes.items[i].bypass_subject);
    }
    for (size_t i = 0; i < trace->untraced.count; i++)
        free(trace->untraced.items[i].path);
    ARRAY_RELEASE(&trace->processes);
    ARRAY_RELEASE(&trace->untraced);
}
