#include "analyze/commands/attach/target.h"

#include "analyze/support/text.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *open_in_proc(uint32_t pid, const char *name) {
    char *path = xasprintf("/proc/%u/%s", pid, name);
    FILE *file = fopen(path, "re");
    free(path);
    return file;
}

mapping_list read_mappings(uint32_t pid) {
    mapping_list mappings = {0};
    FILE *file = open_in_proc(pid, "maps");
    char *line = NULL;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;) {
        char *rest = line;
        struct mapping mapping = {.start = strtoull(rest, &rest, 16)};
        mapping.end = strtoull(rest + 1, &rest, 16);
        mapping.is_code = rest[3] == 'x';
        mapping.offset = strtoull(rest + 5, &rest, 16);
        rest += strcspn(rest, "/[\n");
        mapping.path = xasprintf("%.*s", (int)strcspn(rest, "\n"), rest);
        ARRAY_PUSH(&mappings, mapping);
    }
    free(line);
    if (file)
        fclose(file);
    return mappings;
}

void release_mappings(mapping_list *mappings) {
    for (size_t i = 0; i < mappings->count; i++)
        free(mappings->items[i].path);
    ARRAY_RELEASE(mappings);
}

const struct mapping *mapping_at(const mapping_list *mappings, uint64_t address) {
    for (size_t i = 0; i < mappings->count; i++)
        if (address >= mappings->items[i].start && address < mappings->items[i].end)
            return &mappings->items[i];
    return NULL;
}

// The loader knows a library by a link, such as libz.so.1, and the kernel by the file, libz.so.1.2.
static bool is_replaced_file(const struct mapping *mapping, const char *path) {
    const char *name = basename(mapping->path);
    return strstr(name, DELETED) && starts_with(name, basename(path));
}

char *reachable_path(uint32_t pid, const mapping_list *mappings, const char *path) {
    for (const struct mapping *mapping = mappings->items;
         mapping < mappings->items + mappings->count; mapping++)
        if (is_replaced_file(mapping, path))
            return xasprintf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
                             mapping->end);
    return *path != '/' || shares_with_us(pid, "root") ? xstrdup(path)
                                                       : xasprintf("/proc/%u/root%s", pid, path);
}

// The text after the name, or NULL. The caller frees it.
static char *status_field(uint32_t pid, const char *name) {
    FILE *file = open_in_proc(pid, "status");
    char *line = NULL, *value = NULL;
    for (size_t capacity = 0; file && !value && getline(&line, &capacity, file) > 0;)
        if (starts_with(line, name) && line[strlen(name)] == ':')
            value = xstrdup(line + strlen(name) + 1);
    free(line);
    if (file)
        fclose(file);
    return value;
}

uint64_t status_number(uint32_t pid, const char *name, int base) {
    char *text = status_field(pid, name);
    uint64_t number = text ? strtoull(text, NULL, base) : 0;
    free(text);
    return number;
}

struct rights read_rights(uint32_t pid) {
    char *users = status_field(pid, "Uid"), *effective = NULL;
    struct rights rights = {UINT32_MAX, false};
    if (users && strtoul(users, &effective, 10) <= UINT32_MAX)
        rights.user = (uint32_t)strtoul(effective, NULL, 10);
    free(users);
    FILE *file = open_in_proc(pid, "auxv");
    for (uint64_t pair[2]; file && fread(pair, sizeof pair, 1, file) == 1;)
        rights.is_from_exec |= pair[0] == AT_SECURE && pair[1];
    if (file)
        fclose(file);
    return rights;
}

static bool status_has(uint32_t pid, const char *name, const char *word) {
    char *text = status_field(pid, name);
    bool has_it = text && strstr(text, word);
    free(text);
    return has_it;
}

bool is_alive(uint32_t pid) {
    uint64_t threads = status_number(pid, "Threads", 10);
    return threads > 1 || (threads && !status_has(pid, "State", "zombie"));
}

bool shares_with_us(uint32_t pid, const char *name) {
    char *theirs = xasprintf("/proc/%u/%s", pid, name), *ours = xasprintf("/proc/self/%s", name);
    struct stat their_status, our_status;
    bool differs =
        stat(theirs, &their_status) == 0 && stat(ours, &our_status) == 0 &&
        (their_status.st_ino != our_status.st_ino || their_status.st_dev != our_status.st_dev);
    free(theirs);
    free(ours);
    // The same root can have other things mounted below it.
    return !differs && (strcmp(name, "root") != 0 || shares_with_us(pid, "ns/mnt"));
}

pid_list list_descendants(uint32_t pid) {
    pid_list all = {0}, parents = {0}, found = {0};
    glob_t folders = {0};
    glob("/proc/[1-9]*", 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        ARRAY_PUSH(&all, (uint32_t)strtoul(basename(folders.gl_pathv[i]), NULL, 10));
        ARRAY_PUSH(&parents, (uint32_t)status_number(all.items[i], "PPid", 10));
    }
    globfree(&folders);
    for (size_t next = 0; next <= found.count && found.count <= all.count; next++) {
        uint32_t parent = next ? found.items[next - 1] : pid;
        for (size_t i = 0; i < all.count; i++)
            if (parents.items[i] == parent && all.items[i] != (uint32_t)getpid())
                ARRAY_PUSH(&found, all.items[i]);
    }
    free(all.items);
    free(parents.items);
    return found;
}

static struct control_page *map_if_control_page(const char *link) {
    char name[64] = "";
    if (readlink(link, name, sizeof name - 1) < 0 ||
        !starts_with(name, "/memfd:" CONTROL_FILE_NAME " "))
        return NULL;
    int fd = open(link, O_RDWR | O_CLOEXEC);
    struct stat status;
    void *page =
        fd >= 0 && fstat(fd, &status) == 0 && (size_t)status.st_size >= sizeof(struct control_page)
            ? mmap(NULL, sizeof(struct control_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
            : MAP_FAILED;
    if (fd >= 0)
        close(fd);
    return page == MAP_FAILED ? NULL : page;
}

struct control_page *map_control_page(uint32_t pid) {
    // The second is for a process that has lost the descriptor. Only root may use it.
    static const char *const folders[] = {"fd", "map_files"};
    struct control_page *page = NULL;
    for (size_t i = 0; i < COUNT_OF(folders) && !page; i++) {
        char *pattern = xasprintf("/proc/%u/%s/*", pid, folders[i]);
        glob_t links = {0};
        glob(pattern, GLOB_NOSORT, NULL, &links);
        for (size_t j = 0; j < links.gl_pathc && !page; j++)
            page = map_if_control_page(links.gl_pathv[j]);
        globfree(&links);
        free(pattern);
    }
    return page;
}

bool check_seccomp(uint32_t pid, struct error *error) {
    enum { STRICT_MODE = 1 };
    uint32_t own = (uint32_t)getpid();
    uint64_t mode = status_number(pid, "Seccomp", 10);
    // A filter that we are under ourselves, as in one container, is taken to allow what we do.
    if (mode == STRICT_MODE || mode > status_number(own, "Seccomp", 10) ||
        status_number(pid, "Seccomp_filters", 10) > status_number(own, "Seccomp_filters", 10))
        return FAIL(
            error,
            "process %u has a seccomp filter, which may kill it for a call that the recorder "
            "makes. If the filter only makes calls fail, as Docker's does, add --despite-seccomp",
            pid);
    return true;
}

static uint64_t yama_scope(void) {
    char text[8] = "";
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    if (file && !fgets(text, sizeof text, file))
        text[0] = '\0';
    if (file)
        fclose(file);
    return strtoull(text, NULL, 10);
}

bool explain_refusal(uint32_t pid, int cause, struct error *error) {
    enum { CAPABILITY_TO_TRACE = 19, YAMA_FORBIDS_ALL = 3 };
    static const char dormant[] =
        "start it with SPANTRACE_START=off under the preload, which needs no ptrace";
    uint64_t tracer = status_number(pid, "TracerPid", 10), user = status_number(pid, "Uid", 10);
    bool may_trace_all = status_number((uint32_t)getpid(), "CapEff", 16) >> CAPABILITY_TO_TRACE & 1;
    if (!is_alive(pid))
        return FAIL(error, "there is no running process %u", pid);
    if (tracer)
        return FAIL(error,
                    "a debugger or tracer (pid %" PRIu64
                    ") is attached to process %u; detach it first",
                    tracer, pid);
    if (cause == ETIMEDOUT)
        return FAIL(error,
                    "a thread of process %u has waited for a disk, or for the child of a vfork, "
                    "for 5 seconds; try again",
                    pid);
    if (cause == ENOSYS)
        return FAIL(error, "stopping process %u is built only for x86-64; %s", pid, dormant);
    if (user != geteuid() && !may_trace_all)
        return FAIL(error,
                    "process %u belongs to user %" PRIu64
                    "; run attach as that user, or as root with CAP_SYS_PTRACE",
                    pid, user);
    if (yama_scope() >= YAMA_FORBIDS_ALL)
        return FAIL(error, "Yama forbids all use of ptrace (kernel.yama.ptrace_scope is 3); %s",
                    dormant);
    if (yama_scope() && !may_trace_all)
        return FAIL(error,
                    "Yama restricts ptrace (kernel.yama.ptrace_scope is %" PRIu64
                    "); run attach as root, or %s",
                    yama_scope(), dormant);
    if (status_number((uint32_t)getpid(), "Seccomp", 10))
        return FAIL(error,
                    "the seccomp filter that attach runs under may forbid ptrace; give its "
                    "container CAP_SYS_PTRACE, or %s",
                    dormant);
    return FAIL(error,
                "cannot trace process %u: %s; it may have changed its user, or a security module "
                "forbids it. Run attach as root, or %s",
                pid, strerror(cause), dormant);
}

bool hold_target(uint32_t pid, thread_visitor *visit, void *context, struct error *error) {
    if (status_has(pid, "x86_Thread_features", "shstk"))
        return FAIL(error, "process %u has a shadow stack, with which its code cannot be patched",
                    pid);
    char *folder = xasprintf("/proc/%u", pid);
    void *workspace = xcalloc(1, scan_workspace_bytes());
    int cause = hold_threads(folder, workspace, visit, context);
    free(workspace);
    free(folder);
    return !cause || explain_refusal(pid, cause, error);
}
