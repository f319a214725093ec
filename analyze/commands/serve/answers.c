#include "analyze/commands/serve/answers.h"

#include "analyze/support/units.h"

#include <event2/http.h>

struct answer {
    struct json *json;
    const struct picture *picture;
    const struct question *question;
    struct report *report; // of the question's window, process and pool, if the topic has a scope
    struct error error;
};

enum topic_need {
    NEEDS_NOTHING,
    NEEDS_SCOPE,  // a report on what the question chooses
    NEEDS_REPLAY, // only the analysis, set to that choice
};

struct topic {
    const char *name;
    enum topic_need need;
    void (*write)(struct answer *answer);
};

static void write_state(struct answer *answer) {
    struct server_state *state = answer->picture->server->state;
    state->is_watched = true;
    json_uint(answer->json, "picture", state->newest_picture);
    json_uint(answer->json, "read_events", state->read_events);
    json_uint(answer->json, "event_count", state->event_count);
}

static void write_report(struct answer *answer) {
    static const char *const outlooks[] = {
        [IS_FINAL] = "final", [IS_INDEXING] = "indexing", [IS_GROWING] = "growing"};
    json_uint(answer->json, "picture", answer->picture->number);
    json_string(answer->json, "outlook", outlooks[answer->picture->outlook]);
    json_uint(answer->json, "read_to_ns", answer->report->input->analysis->result->now.time_ns);
    json_report(answer->json, answer->report, &answer->error);
}

static void write_tree(struct answer *answer) {
    json_tree_part(answer->json, answer->report->whole, answer->question, &answer->error);
}

static void write_selection(struct answer *answer) {
    json_selection(answer->json, answer->report->whole, answer->question);
}

static void write_window(struct answer *answer) {
    json_uint(answer->json, "picture", answer->picture->number);
    json_window_cells(answer->json, answer->report->whole, answer->question);
}

static void write_lanes(struct answer *answer) {
    json_lanes_in_range(answer->json, answer->report, answer->question);
}

static void write_matches(struct answer *answer) {
    json_span_matches(answer->json, answer->report, answer->question);
}

static void write_fragmentation(struct answer *answer) {
    json_fragmentation(answer->json, answer->report->input);
}

static const struct topic topics[] = {
    {"state", NEEDS_NOTHING, write_state},     {"report", NEEDS_SCOPE, write_report},
    {"tree", NEEDS_SCOPE, write_tree},         {"selection", NEEDS_SCOPE, write_selection},
    {"window", NEEDS_NOTHING, write_window},   {"lanes", NEEDS_NOTHING, write_lanes},
    {"matches", NEEDS_NOTHING, write_matches}, {"fragmentation", NEEDS_REPLAY, write_fragmentation},
};

const struct topic *find_topic(const char *name) {
    for (size_t i = 0; i < COUNT_OF(topics); i++)
        if (strcmp(name, topics[i].name) == 0)
            return &topics[i];
    return NULL;
}

static const char *text_of(const struct evkeyvalq *parameters, const char *name) {
    const char *text = evhttp_find_header(parameters, name);
    return text && *text ? text : NULL;
}

// Leaves the number as it is if the parameter is absent.
static bool parse_number(const struct evkeyvalq *parameters, const char *name, uint64_t most,
                         uint64_t *number, struct error *error) {
    const char *text = text_of(parameters, name);
    return !text || (parse_count(text, number) && *number <= most) ||
           FAIL(error, "'%s' is not a number, or is too large", name);
}

bool parse_question(struct question *question, const struct evkeyvalq *parameters,
                    struct error *error) {
    uint64_t pid = 0, tid = 0, skipped = 0, from_ns = 0, to_ns = UINT64_MAX;
    if (!parse_number(parameters, "pid", UINT32_MAX, &pid, error) ||
        !parse_number(parameters, "tid", UINT32_MAX, &tid, error) ||
        !parse_number(parameters, "skip", UINT32_MAX, &skipped, error) ||
        !parse_number(parameters, "from", MAX_TIME_NS, &from_ns, error) ||
        !parse_number(parameters, "to", MAX_TIME_NS, &to_ns, error))
        return false;
    const char *by = text_of(parameters, "by") ?: "",
               *direction = text_of(parameters, "direction") ?: "";
    *question = (struct question){(uint32_t)pid,
                                  text_of(parameters, "pool"),
                                  {from_ns, to_ns},
                                  text_of(parameters, "search"),
                                  text_of(parameters, "function"),
                                  text_of(parameters, "span"),
                                  .direction = strcmp(direction, "up") == 0 ? BOTTOM_UP : TOP_DOWN,
                                  .node = text_of(parameters, "node"),
                                  .skipped_count = skipped,
                                  .tid = (uint32_t)tid};
    for (enum tree_kind kind = BY_SPAN; kind <= BY_BOTH; kind++)
        question->kind = strcmp(by, tree_keys[kind]) == 0 ? kind : question->kind;
    return from_ns <= to_ns || FAIL(error, "'from' is later than 'to'");
}

static bool has_range(const struct question *question) {
    return question->range.from_ns || question->range.to_ns != UINT64_MAX;
}

bool needs_job(const struct topic *topic, const struct question *question) {
    return topic->need == NEEDS_REPLAY ||
           (topic->need == NEEDS_SCOPE && (question->pid || question->pool || has_range(question)));
}

// What it replaces is not released: a job ends soon, and would have to copy the pages first.
static bool choose_part(struct answer *answer) {
    const struct question *question = answer->question;
    struct report_input *input = answer->report->input;
    struct analysis *analysis = input->analysis;
    analysis->options.pid = question->pid ?: analysis->options.pid;
    analysis->options.pool = question->pool ?: analysis->options.pool;
    analysis->options.on_progress = NULL;
    analysis->replay = NULL;
    if (!has_range(question))
        return true;
    if (question->range.from_ns > trace_last_event_ns(analysis->trace) ||
        question->range.to_ns < analysis->trace->start_ns)
        return FAIL(&answer->error, "the window is outside the trace");
    analysis_keep_window(analysis, question->range.from_ns, question->range.to_ns);
    read_stacks_anew(input, answer->picture->server->arguments);
    return true;
}

void write_answer(FILE *out, const struct picture *picture, const struct topic *topic,
                  const struct question *question) {
    struct answer answer = {json_open(out), picture, question, &picture->server->report, {""}};
    struct report part = {SERVED_IN_PART, .input = answer.report->input};
    bool is_ready = !needs_job(topic, question) || choose_part(&answer);
    if (is_ready && needs_job(topic, question) && topic->need == NEEDS_SCOPE) {
        report_begin(answer.report = &part);
        is_ready = report_finish(&part, &answer.error);
    }
    json_begin_object(answer.json, NULL);
    if (is_ready)
        topic->write(&answer);
    if (answer.error.message[0])
        json_string(answer.json, "error", answer.error.message);
    json_end_object(answer.json);
    json_close(answer.json);
}
