#include "collector/file/trace_path.h"

#include "collector/file/pending_file.h"
#include "collector/file/trace_file.h"
#include "collector/state/process_state.h"
#include "collector/system/complain.h"
#include "collector/system/descriptor.h"
#include "collector/system/text.h"

#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define OLD_SUFFIX ".old"
#define ZSTD_SUFFIX ".zst"

enum { DIRECTORY_LOCK_TRIES = 200, DIRECTORY_LOCK_WAIT_US = 1000, SESSION_PREFIX_BYTES = 64 };
enum { MOUNTS_BYTES = 32 << 10, MAX_NAME_TRIES = 10000, NO_TRACE = 0 };

static char trace_path[PATH_MAX] LARGE;
static char pending_path[PATH_MAX] LARGE;
static char session_assignment[SESSION_PREFIX_BYTES + PATH_MAX] LARGE;

// A descendant that sets SPANTRACE_OUTPUT to something else wants a trace of its own.
static uint64_t check_of_output(const char *output) {
    return check_more(CHECK_SEED, output, output ? strlen(output) : 0);
}

static const char *with_suffix(char *into, const char *path, const char *suffix) {
    struct text text = text_in(into, PATH_MAX);
    text_add(&text, path);
    text_add(&text, suffix);
    return into;
}

// A session is TRACE_ID:OUTPUT_CHECK:PATH. Returns the path, if this process should join.
static const char *parse_session(const char *cursor, const char *output, uint64_t *trace_id) {
    uint64_t output_check = 0;
    if (!cursor || !text_take_number(&cursor, 16, trace_id) || *cursor++ != ':' ||
        !text_take_number(&cursor, 16, &output_check) || *cursor++ != ':')
        return NULL;
    return !output || output_check == check_of_output(output) ? cursor : NULL;
}

bool trace_path_is_named_by(const char *session, const char *output) {
    uint64_t trace_id = 0;
    return parse_session(session, output, &trace_id) && trace_id == trace_file_id();
}

// Privileges that the process has kept so far may not survive its exec, so only ownership counts.
static bool is_the_users(const char *path, struct stat *status) {
    return KERNEL(newfstatat, AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status->st_uid == KERNEL(geteuid) && KERNEL(faccessat, AT_FDCWD, path, R_OK | W_OK) == 0;
}

bool trace_path_is_in_reach(void) {
    struct stat status = {0};
    return is_the_users(trace_path, &status) &&
           status.st_ino == trace_file_descriptor()->file.inode;
}

static bool join_lent(uint64_t trace_id) {
    if (trace_file_join_lent(trace_path, trace_id) < 0)
        return false;
    pending_file_open_lent(with_suffix(pending_path, trace_path, PENDING_SUFFIX));
    return true;
}

static bool join(const char *path, uint64_t trace_id) {
    // A descriptor is lent when the path may not work, and must then be taken in hand.
    struct stat status = {0};
    bool is_own = is_the_users(with_suffix(trace_path, path, ""), &status);
    if (!is_own && join_lent(trace_id))
        return true;
    long result = trace_file_join(trace_path, trace_id);
    if (result < 0 && is_own && join_lent(trace_id))
        return true;
    // Between two programs of the tree nobody holds the lock, so a newer run may have moved it.
    if (result < 0 && trace_file_join(with_suffix(trace_path, path, OLD_SUFFIX), trace_id) < 0) {
        complain("not tracing: cannot join", path, (int)-result);
        return false;
    }
    pending_file_open(with_suffix(pending_path, trace_path, PENDING_SUFFIX), false);
    return true;
}

static void add_two_digits(struct text *text, uint64_t number) {
    text_add_number(text, number / 10 % 10, 10);
    text_add_number(text, number % 10, 10);
}

static uint64_t days_of_month(uint64_t year, uint64_t month) {
    bool is_leap = year % 4 == 0 && (year % 100 || year % 400 == 0);
    return month == 2 ? 28U + is_leap : 30 + (month + month / 8) % 2;
}

// 20260314T140926Z. gmtime would take a lock, and read the time zone.
static void add_start_time(struct text *path) {
    enum { DAY_S = 86400 };
    uint64_t now_s = read_clock_ns(&process.clock, CLOCK_REALTIME) / NS_PER_SECOND;
    uint64_t year = 1970, month = 1, day = now_s / DAY_S;
    while (day >= days_of_month(year, month)) {
        day -= days_of_month(year, month);
        year += month == 12;
        month = month % 12 + 1;
    }
    text_add_number(path, year, 10);
    add_two_digits(path, month);
    add_two_digits(path, day + 1);
    text_add(path, "T");
    add_two_digits(path, now_s / 3600 % 24);
    add_two_digits(path, now_s / 60 % 60);
    add_two_digits(path, now_s % 60);
    text_add(path, "Z");
}

static void expand_output(struct text *path, const char *program) {
    const char *pattern = process.settings.output ? process.settings.output : "trace" ZSTD_SUFFIX;
    if (pattern[0] != '/') {
        long size = KERNEL(getcwd, path->bytes, path->capacity);
        if (size > 1 && path->bytes[0] == '/') {
            path->length = (size_t)size - 1;
            text_add(path, path->length > 1 ? "/" : "");
        }
    }
    for (; *pattern; pattern++) {
        if (pattern[0] != '%' || !pattern[1] || !strchr("pet", pattern[1]))
            text_add_bytes(path, pattern, 1);
        else if (*++pattern == 'p')
            text_add_number(path, process.pid, 10);
        else if (*pattern == 'e')
            text_add(path, program);
        else
            add_start_time(path);
    }
}

// A name with the time is meant to spare earlier traces, also one from the same second.
static bool is_taken(void) {
    bool spares = process.settings.output && strstr(process.settings.output, "%t");
    return pending_file_in_use(with_suffix(pending_path, trace_path, PENDING_SUFFIX)) ||
           (spares && KERNEL(faccessat, AT_FDCWD, trace_path, F_OK) == 0);
}

// NAME.PID.zst, then NAME.PID-2.zst and so on: in containers, many processes have the same pid.
static void choose_free_name(struct text *path) {
    size_t suffix_length = strlen(ZSTD_SUFFIX);
    bool has_suffix = path->length > suffix_length &&
                      strcmp(path->bytes + path->length - suffix_length, ZSTD_SUFFIX) == 0;
    size_t stem_length = path->length - (has_suffix ? suffix_length : 0);
    for (unsigned i = 1; is_taken() && !path->overflowed; i++) {
        path->overflowed = i > MAX_NAME_TRIES;
        path->length = stem_length;
        text_add(path, ".");
        text_add_number(path, process.pid, 10);
        if (i > 1) {
            text_add(path, "-");
            text_add_number(path, i, 10);
        }
        text_add(path, has_suffix ? ZSTD_SUFFIX : "");
    }
}

// Programs that start together take turns. The wait is bounded: anyone may lock a directory.
static int lock_directory(char *path) {
    char *slash = strrchr(path, '/');
    if (!slash)
        return -ENOENT;
    char first_of_name = slash[1];
    slash[1] = '\0';
    int fd = (int)KERNEL(openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    slash[1] = first_of_name;
    for (int i = 0; i < DIRECTORY_LOCK_TRIES && KERNEL(flock, fd, LOCK_EX | LOCK_NB) == -EAGAIN;
         i++)
        sleep_us(DIRECTORY_LOCK_WAIT_US);
    return fd;
}

static long move_to_old(const char *path, const char *old_suffix) {
    static char old_path[PATH_MAX] LARGE;
    with_suffix(old_path, trace_path, old_suffix);
    // Renaming over a file would make ext4 write the whole moved trace out first.
    KERNEL(unlinkat, AT_FDCWD, old_path, 0);
    return KERNEL(renameat, AT_FDCWD, path, AT_FDCWD, old_path);
}

static bool create_in_locked_directory(struct text *path) {
    choose_free_name(path);
    struct stat status = {0};
    long result = path->overflowed ? -ENAMETOOLONG : 0;
    if (!result && KERNEL(newfstatat, AT_FDCWD, trace_path, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        if (!S_ISREG(status.st_mode)) {
            complain("not tracing: the output is not a regular file:", trace_path, 0);
            return false;
        }
        result = move_to_old(trace_path, OLD_SUFFIX);
        if (!result)
            move_to_old(pending_path, OLD_SUFFIX PENDING_SUFFIX);
    } else if (!result) {
        KERNEL(unlinkat, AT_FDCWD, pending_path, 0);
    }
    if (!result)
        result = trace_file_create(trace_path, pending_path);
    if (result < 0) {
        bool is_out_of_bounds = result == -EROFS || result == -EACCES || result == -ENOENT;
        complain_and_advise(
            "not tracing: cannot create", trace_path, (int)-result,
            is_out_of_bounds
                ? "set SPANTRACE_OUTPUT to a file in a folder that the program may write to"
                : NULL);
        return false;
    }
    pending_file_open(pending_path, true);
    return true;
}

// systemd's PrivateTmp mounts a folder of the service's own over each of these.
static bool is_in_private_tmp(void) {
    const char *mount = strncmp(trace_path, "/tmp/", strlen("/tmp/")) == 0 ? "/tmp /tmp "
                        : strncmp(trace_path, "/var/tmp/", strlen("/var/tmp/")) == 0
                            ? "/tmp /var/tmp "
                            : NULL;
    char mounts[MOUNTS_BYTES];
    if (!mount || !read_small_file("/proc/self/mountinfo", mounts, sizeof mounts))
        return false;
    const char *found = strstr(mounts, mount);
    const char *line = found ? memrchr(mounts, '\n', (size_t)(found - mounts)) : NULL;
    const char *mark = line ? strstr(line, "/systemd-private-") : NULL;
    return mark && mark < found;
}

static bool create(const char *program) {
    struct text path = text_in(trace_path, PATH_MAX - sizeof(OLD_SUFFIX PENDING_SUFFIX));
    expand_output(&path, program);
    int directory = lock_directory(trace_path);
    bool created = create_in_locked_directory(&path);
    if (directory >= 0)
        kernel_close(directory);
    if (created && is_in_private_tmp())
        complain_and_advise("systemd hides, and deletes when the service stops,", trace_path, 0,
                            "set SPANTRACE_OUTPUT to a file outside /tmp and /var/tmp");
    return created;
}

bool trace_path_open(const char *program) {
    uint64_t trace_id = 0;
    const char *path = parse_session(process.settings.session, process.settings.output, &trace_id);
    // If the first process could not trace, it has said why.
    if (path ? trace_id == NO_TRACE || !join(path, trace_id) : !create(program))
        return false;
    if (process.ring_position || !trace_file_ring())
        return true;
    complain("not tracing: SPANTRACE_KEEP needs, and cannot use,", pending_path, 0);
    return false;
}

long trace_path_adopt(const char *path, struct descriptor_use trace,
                      struct descriptor_use pending) {
    with_suffix(pending_path, with_suffix(trace_path, path, ""), PENDING_SUFFIX);
    trace_file_forget();
    descriptors_distrust_paths();
    long result = trace_file_adopt(trace_path, pending_path, trace);
    descriptor_done(trace);
    if (result < 0)
        descriptor_done(pending);
    else
        pending_file_adopt(pending_path, pending);
    return result < 0 || process.attachment ? result : -EIO;
}

bool trace_path_has_session(void) {
    uint64_t trace_id = 0;
    return parse_session(process.settings.session, process.settings.output, &trace_id);
}

char *trace_path_session_assignment(void) {
    struct text text = text_in(session_assignment, sizeof session_assignment);
    text_add(&text, SESSION_VARIABLE "=");
    if (!is_recording_mode(hook_mode()) && !process.recording) {
        text_add(&text, "dormant"); // spantrace.h only asks whether there is one
        return session_assignment;
    }
    text_add_number(&text, gate.epoch ? trace_file_id() : NO_TRACE, 16);
    text_add(&text, ":");
    text_add_number(&text, check_of_output(process.settings.output), 16);
    text_add(&text, ":");
    text_add(&text, trace_path);
    return session_assignment;
}
