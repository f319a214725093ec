#include "analyze/read/decode_ahead.h"

#include <pthread.h>

enum {
    MAX_JOBS = 8, // two for each of the busiest streams
    MIN_JOB_EVENTS = 2048,
    MAX_JOB_EVENTS = 32768, // more than a chunk of the recorder holds
    WORKER_STACK_BYTES = 256 << 10,
};

enum job_state { JOB_VACANT, JOB_WAITING, JOB_DONE };

struct decode_job {
    enum job_state state;
    uint64_t turn;
    const struct trace_chunk *chunk;
    uint8_t *plain;
    struct decoded_chunk result;
};

struct decode_ahead {
    struct trace trace; // the worker's
    pthread_t worker;
    bool has_tried_worker, has_worker;
    uint64_t turn_count;

    pthread_mutex_t lock; // for `is_closing` and the jobs' states
    pthread_cond_t changed;
    bool is_closing;
    struct decode_job jobs[MAX_JOBS];
};

static void decode(const struct trace *trace, struct decode_job *job) {
    struct decoded_chunk *result = &job->result;
    free(job->plain);
    job->plain = trace_chunk_unpack(trace, job->chunk);
    result->event_count = 0;
    result->failed = true;
    if (!job->plain)
        return;
    struct chunk_decoder decoder;
    chunk_decoder_start(&decoder, trace, job->chunk, job->plain);
    for (size_t count; (count = chunk_decode(&decoder, result->events + result->event_count));)
        result->event_count += count;
    result->thread = decoder.thread;
    result->tid = decoder.tid;
    result->failed = decoder.failed;
}

static void *work(void *argument) {
    struct decode_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->is_closing) {
        struct decode_job *first = NULL;
        for (struct decode_job *job = ahead->jobs; job < ahead->jobs + MAX_JOBS; job++)
            if (job->state == JOB_WAITING && (!first || job->turn < first->turn))
                first = job;
        if (!first) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        pthread_mutex_unlock(&ahead->lock);
        decode(&ahead->trace, first);
        pthread_mutex_lock(&ahead->lock);
        first->state = JOB_DONE;
        pthread_cond_broadcast(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

struct decode_ahead *decode_ahead_create(const struct trace *trace, bool has_spare_core) {
    struct decode_ahead *ahead = xcalloc(1, sizeof *ahead);
    ahead->trace = trace_for_thread(trace);
    ahead->has_tried_worker = !has_spare_core;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    return ahead;
}

// It is tried once. Without a worker the caller decodes everything.
static bool start_worker(struct decode_ahead *ahead) {
    if (ahead->has_tried_worker)
        return ahead->has_worker;
    ahead->has_tried_worker = true;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    ahead->has_worker = pthread_create(&ahead->worker, &attributes, work, ahead) == 0;
    pthread_attr_destroy(&attributes);
    return ahead->has_worker;
}

struct decode_job *decode_ahead_submit(struct decode_ahead *ahead,
                                       const struct trace_chunk *chunk) {
    if (chunk->event_count < MIN_JOB_EVENTS || chunk->event_count > MAX_JOB_EVENTS ||
        !start_worker(ahead))
        return NULL;
    struct decode_job *job = NULL;
    pthread_mutex_lock(&ahead->lock);
    for (size_t i = 0; i < MAX_JOBS && !job; i++)
        if (ahead->jobs[i].state == JOB_VACANT)
            job = &ahead->jobs[i];
    if (job) {
        if (!job->result.events)
            job->result.events =
                xreallocarray(NULL, MAX_JOB_EVENTS + BATCH_EVENTS, sizeof *job->result.events);
        job->state = JOB_WAITING;
        job->turn = ahead->turn_count++;
        job->chunk = chunk;
        pthread_cond_broadcast(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return job;
}

const struct decoded_chunk *decode_ahead_wait(struct decode_ahead *ahead, struct decode_job *job) {
    pthread_mutex_lock(&ahead->lock);
    while (job->state != JOB_DONE)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    pthread_mutex_unlock(&ahead->lock);
    return &job->result;
}

void decode_ahead_release(struct decode_ahead *ahead, struct decode_job *job) {
    if (!job)
        return;
    decode_ahead_wait(ahead, job);
    pthread_mutex_lock(&ahead->lock);
    job->state = JOB_VACANT;
    pthread_mutex_unlock(&ahead->lock);
}

void decode_ahead_destroy(struct decode_ahead *ahead) {
    pthread_mutex_lock(&ahead->lock);
    ahead->is_closing = true;
    pthread_cond_broadcast(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    if (ahead->has_worker)
        pthread_join(ahead->worker, NULL);
    for (size_t i = 0; i < MAX_JOBS; i++) {
        free(ahead->jobs[i].plain);
        free(ahead->jobs[i].result.events);
    }
    trace_leave_thread(&ahead->trace);
    pthread_cond_destroy(&ahead->changed);
    pthread_mutex_destroy(&ahead->lock);
    free(ahead);
}
