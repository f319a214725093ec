// Answers HTTP requests from one finished report.
#include "analyze/commands/serve/answers.h"
#include "analyze/commands/serve/guard.h"
#include "analyze/present/page/page.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_HEADER_BYTES = 64 << 10,
    PATIENCE_S = 10, // with a client that neither sends nor reads
    MAX_JOBS = 4,
    JOB_NICENESS = 10, // the browser, and quick answers, come first
    LOOK_US = 50000,
    // When there is a newer picture, for the connections that this one has accepted.
    LINGERING_LOOKS = 20,
    HTTP_FORBIDDEN = 403,
    HTTP_CONFLICT = 409,
};

#define JSON_TYPE "application/json"

struct job {
    struct evhttp_request *request; // NULL if the place is vacant
    const struct topic *topic;
    char *page; // that has asked
    pid_t pid;
    int file;          // that it writes its answer to
    struct event *end; // of a pipe that it holds
    uint64_t turn;
    struct service *service;
};

struct service {
    const struct picture *picture;
    struct event_base *base;
    struct evhttp *http;
    struct evhttp_bound_socket *listener; // NULL once there is a newer picture
    int page, report;                     // files with the two answers that never change
    struct job jobs[MAX_JOBS];
    uint64_t turn_count;
    int idle_looks;
};

static void reply(struct service *service, struct evhttp_request *request, int status,
                  const char *type, struct evbuffer *body) {
    const char *const fields[][2] = {
        {"Content-Type", type},
        {"Connection", "close"}, // the next request may be a newer picture's
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        evhttp_add_header(evhttp_request_get_output_headers(request), fields[i][0], fields[i][1]);
    evhttp_send_reply(request, status, NULL, body);
    evbuffer_free(body);
    service->idle_looks = 0;
}

static struct evbuffer *new_body(void) {
    return evbuffer_new() ?: (exit_out_of_memory(), NULL);
}

static void refuse(struct service *service, struct evhttp_request *request, int status,
                   const char *cause) {
    struct evbuffer *body = new_body();
    evbuffer_add_printf(body, "%s\n", cause);
    reply(service, request, status, "text/plain; charset=utf-8", body);
}

// Takes the descriptor.
static void send_file(struct service *service, struct evhttp_request *request, const char *type,
                      int file) {
    struct stat status;
    struct evbuffer *body = new_body();
    if (file >= 0 && fstat(file, &status) == 0 && status.st_size &&
        evbuffer_add_file(body, file, 0, status.st_size) == 0)
        return reply(service, request, HTTP_OK, type, body);
    evbuffer_free(body);
    if (file >= 0)
        close(file);
    refuse(service, request, HTTP_INTERNAL,
           "the server could not answer; it may lack memory or descriptors");
}

static int new_file(void) {
    return memfd_create("answer", MFD_CLOEXEC);
}

// It leaves the file empty unless all is written. Without a topic it writes the page.
static int fill_file(int file, const struct picture *picture, const struct topic *topic,
                     const struct question *question) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size) ?: (exit_out_of_memory(), NULL);
    if (topic) {
        write_answer(out, picture, topic, question);
    } else {
        page_begin(out, true);
        page_end(out);
    }
    if ((fclose(out) != 0 || write(file, bytes, size) != (ssize_t)size) && ftruncate(file, 0) != 0)
        exit_out_of_memory();
    free(bytes);
    return file;
}

static void release_job(struct job *job) {
    close(event_get_fd(job->end));
    event_free(job->end);
    free(job->page);
    job->request = NULL;
}

static void on_job_end(evutil_socket_t pipe_end, short events, void *context) {
    (void)pipe_end, (void)events;
    struct job *job = context;
    send_file(job->service, job->request, JSON_TYPE, job->file);
    release_job(job);
}

static void cancel_job(struct job *job) {
    kill(job->pid, SIGKILL);
    close(job->file);
    refuse(job->service, job->request, HTTP_CONFLICT,
           "a newer question has taken this one's place");
    release_job(job);
}

// A page needs only the answer to its last question on a topic.
static struct job *place_for_job(struct service *service, const struct topic *topic,
                                 const char *page) {
    struct job *oldest = service->jobs;
    for (struct job *job = service->jobs; job < service->jobs + MAX_JOBS; job++) {
        if (job->request && job->topic == topic && strcmp(job->page, page) == 0)
            cancel_job(job);
        if (oldest->request && (!job->request || job->turn < oldest->turn))
            oldest = job;
    }
    if (oldest->request)
        cancel_job(oldest);
    return oldest;
}

static void start_job(struct service *service, struct evhttp_request *request,
                      const struct topic *topic, const struct question *question,
                      const char *page) {
    struct job *job = place_for_job(service, topic, page);
    int ends[2], file = new_file();
    if (file < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return send_file(service, request, JSON_TYPE, file);
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpriority(PRIO_PROCESS, 0, JOB_NICENESS);
        fill_file(file, service->picture, topic, question);
        close(ends[1]); // before its memory is given back, which takes a while
        _exit(STATUS_DONE);
    }
    close(ends[1]);
    *job = (struct job){request,
                        topic,
                        xstrdup(page),
                        pid,
                        file,
                        event_new(service->base, ends[0], EV_READ, on_job_end, job)
                            ?: (exit_out_of_memory(), NULL),
                        service->turn_count++,
                        service};
    if (pid < 0)
        on_job_end(ends[0], 0, job);
    else
        event_add(job->end, NULL);
}

static void answer(struct service *service, struct evhttp_request *request, const char *name,
                   const struct evkeyvalq *parameters) {
    const struct topic *topic = find_topic(name);
    struct question question;
    struct error error;
    if (!*name)
        send_file(service, request, "text/html; charset=utf-8", dup(service->page));
    else if (!topic)
        refuse(service, request, HTTP_NOTFOUND, "there is no such page");
    else if (!parse_question(&question, parameters, &error))
        refuse(service, request, HTTP_BADREQUEST, error.message);
    else if (needs_job(topic, &question))
        start_job(service, request, topic, &question, evhttp_find_header(parameters, "page") ?: "");
    else
        send_file(service, request, JSON_TYPE,
                  topic == find_topic("report")
                      ? dup(service->report)
                      : fill_file(new_file(), service->picture, topic, &question));
}

static void on_request(struct evhttp_request *request, void *context) {
    struct service *service = context;
    const char *name = admitted_path(request, service->picture->server->token);
    if (!name)
        return refuse(service, request, HTTP_FORBIDDEN,
                      "use the whole address that spananalyze serve has printed");
    struct evkeyvalq parameters;
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    if (evhttp_parse_query_str(query ?: "", &parameters) != 0)
        return refuse(service, request, HTTP_BADREQUEST, "the parameters are malformed");
    answer(service, request, name, &parameters);
    evhttp_clear_headers(&parameters);
}

static void retire_if_old(evutil_socket_t none, short events, void *context) {
    (void)none, (void)events;
    struct service *service = context;
    if (service->picture->server->state->newest_picture == service->picture->number)
        return;
    if (service->listener)
        evhttp_del_accept_socket(service->http, service->listener);
    service->idle_looks = service->listener ? 0 : service->idle_looks + 1;
    service->listener = NULL;
    for (size_t i = 0; i < MAX_JOBS; i++)
        service->idle_looks = service->jobs[i].request ? 0 : service->idle_looks;
    if (service->idle_looks == LINGERING_LOOKS)
        event_base_loopbreak(service->base);
}

static void stop(evutil_socket_t lifeline, short events, void *base) {
    (void)lifeline, (void)events;
    event_base_loopbreak(base);
}

static void publish(const struct picture *picture) {
    _Atomic uint64_t *newest = &picture->server->state->newest_picture;
    for (uint64_t seen = *newest; seen < picture->number;)
        atomic_compare_exchange_weak(newest, &seen, picture->number);
}

// Its process ends when it returns, so it releases nothing.
bool serve_picture(struct picture *picture, struct error *error) {
    static struct service service;
    const struct server *server = picture->server;
    service = (struct service){picture, .base = event_base_new()};
    service.page = fill_file(new_file(), picture, NULL, NULL);
    service.report = fill_file(new_file(), picture, find_topic("report"),
                               &(struct question){.range.to_ns = UINT64_MAX});
    service.http = service.base ? evhttp_new(service.base) : NULL;
    service.listener =
        service.http ? evhttp_accept_socket_with_handle(service.http, server->socket) : NULL;
    struct event *looks =
        service.listener ? event_new(service.base, -1, EV_PERSIST, retire_if_old, &service) : NULL;
    if (!looks ||
        event_base_once(service.base, server->lifeline, EV_READ, stop, service.base, NULL) != 0)
        return FAIL(error, "cannot start the server: %s", strerror(errno));
    if (picture->outlook != IS_FINAL)
        event_add(looks, &(struct timeval){.tv_usec = LOOK_US});
    evhttp_set_allowed_methods(service.http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(service.http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(service.http, 0);
    evhttp_set_timeout(service.http, PATIENCE_S);
    evhttp_set_gencb(service.http, on_request, &service);
    publish(picture);
    event_base_dispatch(service.base);
    return true;
}
