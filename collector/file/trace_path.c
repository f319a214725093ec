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
enum { MAX_NAME_TRIES = 10000, NO_TRACE = 0 };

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
    pending_file_open(with_suffix(pending_path, trace_path, PENDING_SUFFIX));
    return true;
}

static void expand_output(struct text *path) {
    const char *pattern = process.settings.output ? process.settings.output : "trace" ZSTD_SUFFIX;
    if (pattern[0] != '/') {
        long size = KERNEL(getcwd, path->bytes, path->capacity);
        if (size > 1 && path->bytes[0] == '/') {
            path->length = (size_t)size - 1;
            text_add(path, path->length > 1 ? "/" : "");
        }
    }
    for (; *pattern; pattern++) {
        if (pattern[0] == '%' && pattern[1] == 'p') {
            text_add_number(path, process.pid, 10);
            pattern++;
        } else {
            text_add_bytes(path, pattern, 1);
        }
    }
}

static bool is_being_written(void) {
    return pending_file_in_use(with_suffix(pending_path, trace_path, PENDING_SUFFIX));
}

// NAME.PID.zst, then NAME.PID-2.zst and so on: in containers, many processes have the same pid.
static void choose_free_name(struct text *path) {
    size_t suffix_length = strlen(ZSTD_SUFFIX);
    bool has_suffix = path->length > suffix_length &&
                      strcmp(path->bytes + path->length - suffix_length, ZSTD_SUFFIX) == 0;
    size_t stem_length = path->length - (has_suffix ? suffix_length : 0);
    for (unsigned i = 1; is_being_written() && !path->overflowed; i++) {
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
        result = trace_file_create(trace_path);
    if (result < 0) {
        complain("not tracing: cannot create", trace_path, (int)-result);
        return false;
    }
    pending_file_open(pending_path);
    return true;
}

static bool create(void) {
    struct text path = text_in(trace_path, PATH_MAX - sizeof(OLD_SUFFIX PENDING_SUFFIX));
    expand_output(&path);
    int directory = lock_directory(trace_path);
    bool created = create_in_locked_directory(&path);
    if (directory >= 0)
        kernel_close(directory);
    return created;
}

bool trace_path_open(void) {
    uint64_t trace_id = 0;
    const char *path = parse_session(process.settings.session, process.settings.output, &trace_id);
    if (!path)
        return create();
    // If the first process could not trace, it has said why.
    return trace_id != NO_TRACE && join(path, trace_id);
}

bool trace_path_has_session(void) {
    uint64_t trace_id = 0;
    return parse_session(process.settings.session, process.settings.output, &trace_id);
}

char *trace_path_session_assignment(void) {
    struct text text = text_in(session_assignment, sizeof session_assignment);
    text_add(&text, SESSION_VARIABLE "=");
    text_add_number(&text, gate.epoch ? trace_file_id() : NO_TRACE, 16);
    text_add(&text, ":");
    text_add_number(&text, check_of_output(process.settings.output), 16);
    text_add(&text, ":");
    text_add(&text, trace_path);
    return session_assignment;
}
