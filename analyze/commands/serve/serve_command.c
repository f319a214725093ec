// spananalyze serve: the report's page without its budgets, for a browser on this machine.
#include "analyze/commands/serve/server.h"
#include "analyze/present/output/terminal.h"
#include "analyze/support/child.h"
#include "analyze/symbols/file_search.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_READ_AGAIN = 3 };

static const struct option_spec serve_options[] = {
    {"port", 0, OPTION_NUMBER, "N", "listen on this port, and not on any free one"},
    {0},
};

static bool listen_on_loopback(struct server *server, uint16_t *port, struct error *error) {
    uint64_t wanted = option_number(server->arguments, "port", 0);
    if (wanted > UINT16_MAX)
        return FAIL(error, "--port takes a number up to %d", UINT16_MAX);
    struct sockaddr_in address = {AF_INET, htons((uint16_t)wanted),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return FAIL(error, "cannot listen on port %d: %s", (int)wanted, strerror(errno));
    *port = ntohs(address.sin_port);
    return true;
}

static bool make_token(struct server *server, struct error *error) {
    uint8_t bytes[TOKEN_DIGITS / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return FAIL(error, "cannot get random bytes: %s", strerror(errno));
    char *digits = hex_of(bytes, sizeof bytes);
    memcpy(server->token, digits, sizeof server->token);
    free(digits);
    return true;
}

// `held_end` is the end of the lifeline that only this process keeps.
static bool start(struct server *server, int *held_end, struct error *error) {
    uint16_t port = 0;
    int ends[2];
    if (!listen_on_loopback(server, &port, error) || !make_token(server, error))
        return false;
    server->state = mmap(NULL, sizeof *server->state, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (server->state == MAP_FAILED || pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, "cannot start: %s", strerror(errno));
    server->lifeline = ends[0];
    *held_end = ends[1];
    printf("http://127.0.0.1:%d/%s/\n", port, server->token);
    fflush(stdout);
    if (isatty(STDERR_FILENO))
        print_to_stderr("spananalyze: open that address in a browser; Ctrl-C ends the server");
    return true;
}

// False if the reader has failed, and true if the trace must be opened again.
static bool run_reader(struct server *server, int held_end, struct error *error) {
    signal(SIGCHLD, SIG_DFL); // or its status would be lost
    pid_t reader = fork();
    if (reader == 0) {
        close(held_end);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        read_and_serve(server, error);
        if (error->message[0])
            print_to_stderr("spananalyze: %s", error->message);
        _exit(error->message[0] ? STATUS_FAILED : STATUS_READ_AGAIN);
    }
    int status = 0;
    if (reader < 0 || waitpid(reader, &status, 0) < 0)
        return FAIL(error, "cannot start a process to read the trace: %s", strerror(errno));
    if (WIFSIGNALED(status)) {
        char *end = describe_wait_status(status);
        error_set(error, "the process that read the trace %s", end);
        free(end);
    }
    return WIFEXITED(status) && WEXITSTATUS(status) == STATUS_READ_AGAIN;
}

static int run(const struct arguments *arguments, struct error *error) {
    struct server server = {.arguments = arguments};
    int held_end = -1;
    for (bool goes_on = true; goes_on;) {
        struct page_inputs inputs;
        goes_on = open_page_inputs(&inputs, arguments, error) &&
                  (server.state || start(&server, &held_end, error));
        inputs.trace.shows_source = true;
        server.report = (struct report){
            SERVED, &inputs.trace, .baseline = inputs.baseline.analysis ? &inputs.baseline : NULL};
        goes_on = goes_on && run_reader(&server, held_end, error);
        close_page_inputs(&inputs);
    }
    return STATUS_FAILED;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "explore the whole trace in a browser: every span, any window, and the source",
    .operands = "TRACE",
    .description = "Prints an address, and serves the report's page there until Ctrl-C. It listens "
                   "only on this machine, and the address holds a secret. A trace that is still "
                   "being written is followed.",
    .options = {serve_options, page_options, window_options, blame_options, trace_options},
    .examples = {{"serve trace.zst", "then open the address that it prints"},
                 {"serve --port 8080 trace.zst", "for 'ssh -L 8080:127.0.0.1:8080'"}},
    .min_files = 1,
    .max_files = 1,
    .run = run,
};
