// requests WORK_PERCENT EXTRA_ALLOCATIONS: two threads serve requests whose sizes are drawn anew in
// every run, so that no two runs are alike. The arguments plant a regression.
#include <pthread.h>
#include <spantrace.h>
#include <stdlib.h>
#include <unistd.h>

enum { BATCHES = 8, REQUESTS = 100, TABLE_ITEMS = 1 << 20 };

static long work_percent, extra_allocations;

static void allocate(long count, size_t size) {
    for (long i = 0; i < count; i++) {
        void *volatile block = malloc(size);
        free(block);
    }
}

static void look_up(volatile unsigned *table, long count, unsigned *seed) {
    for (long i = 0; i < count; i++)
        table[rand_r(seed) % TABLE_ITEMS]++;
}

static void serve_request(unsigned *table, unsigned *seed) {
    SPANTRACE_SCOPE("request");
    {
        SPANTRACE_SCOPE("parse");
        allocate(10 + rand_r(seed) % 90, 16 + rand_r(seed) % 200);
    }
    {
        SPANTRACE_SCOPE("query");
        look_up(table, (900 + rand_r(seed) % 200) * work_percent / 100, seed);
        spantrace_count("rows", rand_r(seed) % 50);
    }
    if (rand_r(seed) % 20 == 0) {
        SPANTRACE_SCOPE("log");
        usleep(50);
    }
    SPANTRACE_SCOPE("render");
    allocate(200 + extra_allocations, 64);
}

static void *serve(void *unused) {
    unsigned seed = (unsigned)gettid();
    spantrace_begin("start");
    unsigned *table = calloc(TABLE_ITEMS, sizeof *table);
    if (!table)
        abort();
    look_up(table, 50000, &seed);
    spantrace_end();
    for (int batch = 0; batch < BATCHES; batch++) {
        SPANTRACE_SCOPE("batch");
        for (int i = 0; i < REQUESTS; i++)
            serve_request(table, &seed);
    }
    free(table);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return 2;
    work_percent = atol(argv[1]);
    extra_allocations = atol(argv[2]);
    pthread_t other;
    if (pthread_create(&other, NULL, serve, NULL) != 0)
        return 1;
    serve(NULL);
    return pthread_join(other, NULL);
}
