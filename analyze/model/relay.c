#include "analyze/model/relay.h"

#include <pthread.h>

enum { BATCH_BYTES = 512 << 10, BATCH_COUNT = 8 };

// Outside tasks a span is also a stretch, and one message tells both.
enum news {
    SPAN_BEGINS = 1,
    STRETCH_BEGINS = 2,
    STRETCH_ENDS = 4,
    SPAN_ENDS = 8,
    BLOCK_ENDS = 16,
    OUTLIVES,
    MEASURED,
    SAMPLED,
    FLUSHED,
    PROCESS_ENDS
};

// A message is as long as what it uses of this. Counters, a label or a payload may follow.
struct message {
    uint32_t size_bytes;
    enum news news;
    union {
        struct {
            struct span_instance span;
            size_t payload_bytes;
        };
        struct cpu_sample sample;
        struct {
            struct block block;
            struct block_end end;
        } gone;
        struct {
            uint32_t id;
            uint64_t start_ns, end_ns;
        } other;
    };
};

#define BYTES_WITH(member) (offsetof(struct message, member) + sizeof((struct message){0}.member))
#define BEGIN_BYTES offsetof(struct message, span.label)
#define END_BYTES offsetof(struct message, span.self)

struct batch {
    _Alignas(64) char *bytes;
    size_t size_bytes, capacity_bytes;
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each thread has its own cache lines
struct relay {
    struct batch filling;
    struct message *last; // of that batch, while another call may join it
    const struct span_instance *last_span;
    bool has_worker;
    pthread_t worker;

    _Alignas(64) model_list models;
    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    struct batch batches[BATCH_COUNT];
    uint64_t sent_count, heard_count;
    bool is_closing;
};

#define TELL(relay, callback, ...)                                                                 \
    for (const struct model *model = (relay)->models.items;                                        \
         model < (relay)->models.items + (relay)->models.count; model++)                           \
        if (model->listener.callback)                                                              \
    model->listener.callback(model->listener.context, __VA_ARGS__)

static void tell_of_span(const struct relay *relay, const struct message *message) {
    if (message->news & SPAN_BEGINS)
        TELL(relay, on_span_begin, &message->span);
    if (message->news & STRETCH_BEGINS)
        TELL(relay, on_stretch_begin, &message->span);
    if (message->news & STRETCH_ENDS)
        TELL(relay, on_stretch_end, &message->span);
    if (message->news & SPAN_ENDS)
        TELL(relay, on_span_end, &message->span);
}

static void tell(const struct relay *relay, const struct message *message) {
    switch (message->news) {
    case BLOCK_ENDS:
        TELL(relay, on_block_end, &message->gone.block, &message->gone.end);
        return;
    case OUTLIVES:
        TELL(relay, on_outliving, message->other.id);
        return;
    case MEASURED:
        TELL(relay, on_metrics, &message->span,
             (struct byte_range){(const uint8_t *)(message + 1), message->payload_bytes});
        return;
    case SAMPLED:
        TELL(relay, on_cpu_sample, &message->sample);
        return;
    case FLUSHED:
        TELL(relay, on_flush, message->other.id, message->other.start_ns, message->other.end_ns);
        return;
    case PROCESS_ENDS:
        TELL(relay, on_process_end, message->other.id, message->other.end_ns);
        return;
    default:
        tell_of_span(relay, message);
    }
}

static void tell_all(const struct relay *relay, const struct batch *batch) {
    enum { AHEAD_BYTES = 2048, LINE_BYTES = 64 };
    for (size_t at = 0, fetched = 0; at < batch->size_bytes;) {
        for (; fetched < at + AHEAD_BYTES; fetched += LINE_BYTES) // from the other core's cache
            __builtin_prefetch(batch->bytes + fetched);
        const struct message *message = (const struct message *)(batch->bytes + at);
        tell(relay, message);
        at += message->size_bytes;
    }
}

static void *work(void *context) {
    struct relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    while (relay->heard_count < relay->sent_count || !relay->is_closing) {
        if (relay->heard_count == relay->sent_count) {
            pthread_cond_wait(&relay->changed, &relay->lock);
            continue;
        }
        pthread_mutex_unlock(&relay->lock);
        tell_all(relay, &relay->batches[relay->heard_count % BATCH_COUNT]);
        pthread_mutex_lock(&relay->lock);
        relay->heard_count++;
        pthread_cond_signal(&relay->changed);
    }
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

// Without a worker the models hear it here.
static void send_batch(struct relay *relay) {
    if (relay->has_worker) {
        pthread_mutex_lock(&relay->lock);
        while (relay->sent_count - relay->heard_count == BATCH_COUNT)
            pthread_cond_wait(&relay->changed, &relay->lock);
        struct batch *place = &relay->batches[relay->sent_count++ % BATCH_COUNT], vacant = *place;
        *place = relay->filling;
        relay->filling = vacant;
        pthread_cond_signal(&relay->changed);
        pthread_mutex_unlock(&relay->lock);
    } else {
        tell_all(relay, &relay->filling);
    }
    relay->filling.size_bytes = 0;
    relay->last = NULL;
}

void relay_settle(struct relay *relay) {
    send_batch(relay);
    if (!relay->has_worker)
        return;
    pthread_mutex_lock(&relay->lock);
    relay->is_closing = true;
    pthread_cond_signal(&relay->changed);
    pthread_mutex_unlock(&relay->lock);
    pthread_join(relay->worker, NULL);
    relay->has_worker = relay->is_closing = false;
}

__attribute__((noinline)) static void make_room(struct relay *relay, size_t size_bytes) {
    if (relay->filling.size_bytes && !relay->has_worker)
        relay->has_worker = pthread_create(&relay->worker, NULL, work, relay) == 0;
    send_batch(relay);
    relay->filling.bytes = array_reserve(relay->filling.bytes, &relay->filling.capacity_bytes,
                                         size_bytes + BATCH_BYTES, 1);
}

static inline struct message *add_message(struct relay *relay, enum news news, size_t size_bytes) {
    struct batch *batch = &relay->filling;
    size_bytes = (size_bytes + _Alignof(struct message) - 1) & -_Alignof(struct message);
    if (batch->size_bytes + size_bytes + sizeof(struct message) > batch->capacity_bytes)
        make_room(relay, size_bytes);
    struct message *message = relay->last = (struct message *)(batch->bytes + batch->size_bytes);
    batch->size_bytes += size_bytes;
    message->size_bytes = (uint32_t)size_bytes;
    message->news = news;
    return message;
}

// True if the last message, of the kind `before`, is about the same instance and now tells both.
static inline bool join_last(struct relay *relay, enum news before, enum news news,
                             const struct span_instance *span) {
    bool joins = relay->last && relay->last->news == before && relay->last_span == span &&
                 relay->last->span.serial == span->serial;
    if (joins)
        relay->last->news |= news;
    return joins;
}

static inline void add_begin(struct relay *relay, enum news news,
                             const struct span_instance *span) {
    memcpy(&add_message(relay, news, BEGIN_BYTES)->span, span,
           offsetof(struct span_instance, label));
    relay->last_span = span;
}

static void add_end(struct relay *relay, enum news news, const struct span_instance *span) {
    size_t counter_bytes = span->counters.count * sizeof *span->counters.items;
    size_t label_bytes = span->label ? strlen(span->label) + 1 : 0;
    struct message *message = add_message(relay, news, END_BYTES + counter_bytes + label_bytes);
    memcpy(&message->span, span, offsetof(struct span_instance, self));
    char *tail = (char *)message + END_BYTES;
    if (counter_bytes)
        message->span.counters.items = memcpy(tail, span->counters.items, counter_bytes);
    if (label_bytes)
        message->span.label = memcpy(tail + counter_bytes, span->label, label_bytes);
    relay->last_span = span;
}

static void on_span_begin(void *relay, const struct span_instance *span) {
    add_begin(relay, SPAN_BEGINS, span);
}

static void on_stretch_begin(void *relay, const struct span_instance *stretch) {
    if (!join_last(relay, SPAN_BEGINS, STRETCH_BEGINS, stretch))
        add_begin(relay, STRETCH_BEGINS, stretch);
}

static void on_stretch_end(void *relay, const struct span_instance *stretch) {
    add_end(relay, STRETCH_ENDS, stretch);
}

static void on_span_end(void *relay, const struct span_instance *span) {
    if (!join_last(relay, STRETCH_ENDS, SPAN_ENDS, span))
        add_end(relay, SPAN_ENDS, span);
}

static void on_block_end(void *relay, const struct block *block, const struct block_end *end) {
    struct message *message = add_message(relay, BLOCK_ENDS, BYTES_WITH(gone));
    message->gone.block = *block;
    message->gone.end = (struct block_end){end->fate, end->time_ns, end->is_persistent, NULL};
}

static void on_metrics(void *relay, const struct span_instance *span, struct byte_range payload) {
    struct message *message = add_message(relay, MEASURED, sizeof *message + payload.size);
    message->span = *span;
    message->payload_bytes = payload.size;
    memcpy(message + 1, payload.bytes, payload.size);
}

static void on_cpu_sample(void *relay, const struct cpu_sample *sample) {
    add_message(relay, SAMPLED, BYTES_WITH(sample))->sample = *sample;
}

static void add_other(struct relay *relay, enum news news, uint32_t id, uint64_t start_ns,
                      uint64_t end_ns) {
    struct message *message = add_message(relay, news, BYTES_WITH(other));
    message->other = (__typeof__(message->other)){id, start_ns, end_ns};
}

static void on_outliving(void *relay, uint32_t slot) {
    add_other(relay, OUTLIVES, slot, 0, 0);
}

static void on_flush(void *relay, uint32_t thread, uint64_t start_ns, uint64_t end_ns) {
    add_other(relay, FLUSHED, thread, start_ns, end_ns);
}

static void on_process_end(void *relay, uint32_t process, uint64_t time_ns) {
    add_other(relay, PROCESS_ENDS, process, 0, time_ns);
}

static void finish(void *context) {
    struct relay *relay = context;
    relay_settle(relay);
    for (size_t i = 0; i < relay->models.count; i++)
        if (relay->models.items[i].finish)
            relay->models.items[i].finish(relay->models.items[i].listener.context);
}

struct relay *relay_models(model_list *models) {
    struct relay *relay =
        aligned_alloc(_Alignof(struct relay), sizeof *relay) ?: (exit_out_of_memory(), NULL);
    *relay = (struct relay){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    size_t kept = 0;
    for (size_t i = 0; i < models->count; i++)
        if (models->items[i].listener.can_be_relayed && !models->items[i].listener.pid)
            ARRAY_PUSH(&relay->models, models->items[i]);
        else
            models->items[kept++] = models->items[i];
    models->count = kept;
    struct listener listener = {.context = relay,
                                .on_span_begin = on_span_begin,
                                .on_span_end = on_span_end,
                                .on_outliving = on_outliving,
                                .on_stretch_begin = on_stretch_begin,
                                .on_stretch_end = on_stretch_end,
                                .on_block_end = on_block_end,
                                .on_metrics = on_metrics,
                                .on_cpu_sample = on_cpu_sample,
                                .on_flush = on_flush,
                                .on_process_end = on_process_end};

    ARRAY_PUSH(models, (struct model){listener, .finish = finish});
    return relay;
}
