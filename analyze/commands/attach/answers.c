#include "analyze/commands/attach/answers.h"

#include "analyze/cli/options/recording.h"
#include "analyze/commands/attach/injection.h"
#include "analyze/model/patching/plan.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

enum { MAX_PAYLOAD_BYTES = 64 << 20, PATIENCE_S = 5, LOAD_FAILURE_BYTES = 256 };

// An abstract socket is known only in the network namespace that it was made in.
static int socket_beside(uint32_t pid) {
    if (shares_with_us(pid, "ns/net"))
        return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char *path = xasprintf("/proc/%u/ns/net", pid);
    int theirs = open(path, O_RDONLY | O_CLOEXEC),
        ours = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    int fd = setns(theirs, CLONE_NEWNET) == 0 ? socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;
    int cause = errno;
    if (fd >= 0)
        setns(ours, CLONE_NEWNET);
    close(theirs);
    close(ours);
    free(path);
    errno = cause;
    return fd;
}

bool answerer_open(struct answerer *answerer, uint32_t pid, struct error *error) {
    uint64_t random[3];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return FAIL(error, "cannot get random bytes: %s", strerror(errno));
    answerer->invitation = (struct invitation){random[0], random[1], ""};
    snprintf(answerer->invitation.socket_name, SOCKET_NAME_BYTES, "spantrace-%016" PRIx64,
             random[2]);
    answerer->has_rights_from_exec = read_rights(pid).is_from_exec;
    answerer->socket = socket_beside(pid);
    if (answerer->socket < 0 && errno == EPERM)
        return FAIL(error,
                    "process %u is in another network namespace; run attach as root, or inside its "
                    "container",
                    pid);
    struct sockaddr_un address;
    socklen_t length = invitation_address(&answerer->invitation, &address);
    return (answerer->socket >= 0 &&
            bind(answerer->socket, (struct sockaddr *)&address, length) == 0 &&
            listen(answerer->socket, SOMAXCONN) == 0) ||
           FAIL(error, "cannot make a socket for process %u: %s", pid, strerror(errno));
}

struct exchange {
    struct answerer *answerer;
    int connection;
    uint32_t pid, user; // that asks
    char *payload;      // with a NUL after it
    size_t payload_bytes;
    FILE *answer; // its payload
    int files[MAX_PASSED_FILES];
    size_t file_count;
};

static void add_text(FILE *answer, const char *name, const char *value) {
    fprintf(answer, "%s%s%s%c", name, value ? "=" : "", value ? value : "", '\0');
}

// An empty value overrides the process's own.
static void give_files(struct exchange *exchange) {
    const struct answerer *answerer = exchange->answerer;
    output_open_again(answerer->output, exchange->files);
    exchange->file_count = MAX_PASSED_FILES;
    add_text(exchange->answer, answerer->output->path, NULL);
    for (const char *const *name = recording_variables; *name; name++)
        add_text(exchange->answer, *name,
                 strcmp(*name, "SPANTRACE_OUTPUT") ? getenv(*name) ?: "" : "");
    add_text(exchange->answer, "SPANTRACE_START", "attached");
    if (!strpbrk(answerer->library, " :$"))
        add_text(exchange->answer, "LD_PRELOAD", answerer->library);
}

static void give_plan(struct exchange *exchange) {
    const char *first_ones[PLAN_HAS_PROGRAM] = {"spananalyze",
                                                PLAN_OPTION,
                                                SPANTRACE_VERSION,
                                                exchange->answerer->library,
                                                getenv("SPANTRACE_SPANS") ?: "",
                                                getenv("SPANTRACE_DEBUG_DIRS") ?: ""};
    ARRAY(char *) words = {0};
    for (size_t i = 0; i < COUNT_OF(first_ones); i++)
        ARRAY_PUSH(&words, xstrdup(first_ones[i]));
    mapping_list mappings = read_mappings(exchange->pid);
    for (char *word = exchange->payload; word < exchange->payload + exchange->payload_bytes;
         word += strlen(word) + 1) {
        bool is_path = words.count >= PLAN_MODULES && (words.count - PLAN_MODULES) % 2 == 0;
        char *ours = is_path ? reachable_path(exchange->pid, &mappings, word) : xstrdup(word);
        ARRAY_PUSH(&words, ours);
    }
    write_patch_plan(words.items, (int)words.count, true, exchange->answer);
    release_mappings(&mappings);
    for (size_t i = 0; i < words.count; i++)
        free(words.items[i]);
    free(words.items);
}

static void make_writes(struct exchange *exchange) {
    struct error error;
    struct rights asker = {exchange->user, exchange->answerer->has_rights_from_exec};
    if (!write_code(exchange->pid, asker, (const struct code_write *)exchange->payload,
                    exchange->payload_bytes / sizeof(struct code_write), &error))
        fputs(error.message, exchange->answer);
}

static void note_start(struct exchange *exchange, const char *prefix, const char *cause) {
    exchange->answerer->told_by = exchange->pid;
    error_set(&exchange->answerer->cause, "%s%s", prefix, cause);
}

static void send_answer(struct exchange *exchange, uint32_t question, struct iovec payload) {
    struct message message = {exchange->answerer->invitation.attach_secret, question,
                              (uint32_t)payload.iov_len};
    struct iovec parts[] = {{&message, sizeof message}, payload};
    size_t file_bytes = exchange->file_count * sizeof(int);
    union passed_files passed = {.header = {.cmsg_len = CMSG_LEN(file_bytes),
                                            .cmsg_level = SOL_SOCKET,
                                            .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&passed.header), exchange->files, file_bytes);
    struct msghdr header = {.msg_iov = parts,
                            .msg_iovlen = COUNT_OF(parts),
                            .msg_control = &passed,
                            .msg_controllen = file_bytes ? CMSG_SPACE(file_bytes) : 0};
    sendmsg(exchange->connection, &header, MSG_NOSIGNAL);
    for (size_t i = 0; i < exchange->file_count; i++)
        close(exchange->files[i]);
}

// The stub says nothing more if all went well.
static void await_loading(struct exchange *exchange) {
    char cause[LOAD_FAILURE_BYTES + 1] = "";
    if (recv(exchange->connection, cause, LOAD_FAILURE_BYTES, 0) > 0)
        note_start(exchange,
                   "it cannot load the library; if its glibc is older than this machine's, use the "
                   "portable build: ",
                   cause);
}

static void answer(struct exchange *exchange, uint32_t question) {
    char *bytes = NULL;
    size_t size = 0;
    exchange->answer = open_memstream(&bytes, &size);
    if (!exchange->answer)
        exit_out_of_memory();
    if (question == ASK_LIBRARY)
        exchange->files[exchange->file_count++] =
            open(exchange->answerer->library, O_RDONLY | O_CLOEXEC);
    else if (question == ASK_FILES)
        give_files(exchange);
    else if (question == ASK_PLAN)
        give_plan(exchange);
    else if (question == ASK_WRITES)
        make_writes(exchange);
    else
        note_start(exchange, "", exchange->payload);
    fclose(exchange->answer);
    send_answer(exchange, question, (struct iovec){bytes, size});
    free(bytes);
    if (question == ASK_LIBRARY)
        await_loading(exchange);
}

static bool receive(int fd, void *to, size_t size_bytes) {
    return !size_bytes || recv(fd, to, size_bytes, MSG_WAITALL) == (ssize_t)size_bytes;
}

bool answer_next(struct answerer *answerer, int timeout_ms) {
    struct exchange exchange = {answerer, .connection = -1};
    if (poll(&(struct pollfd){answerer->socket, POLLIN, 0}, 1, timeout_ms) > 0)
        exchange.connection = accept4(answerer->socket, NULL, NULL, SOCK_CLOEXEC);
    if (exchange.connection < 0)
        return false;
    struct timeval patience = {.tv_sec = PATIENCE_S};
    setsockopt(exchange.connection, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(exchange.connection, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    struct ucred peer = {0};
    struct message message = {0};
    if (getsockopt(exchange.connection, SOL_SOCKET, SO_PEERCRED, &peer,
                   &(socklen_t){sizeof peer}) == 0 &&
        receive(exchange.connection, &message, sizeof message) &&
        message.secret == answerer->invitation.process_secret &&
        message.payload_bytes <= MAX_PAYLOAD_BYTES) {
        exchange.pid = (uint32_t)peer.pid;
        exchange.user = peer.uid;
        exchange.payload_bytes = message.payload_bytes;
        exchange.payload = xcalloc(exchange.payload_bytes + 1, 1);
        if (receive(exchange.connection, exchange.payload, exchange.payload_bytes))
            answer(&exchange, message.question);
        free(exchange.payload);
    }
    close(exchange.connection);
    return true;
}
