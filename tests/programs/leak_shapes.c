// leak_shapes SCENARIO: the shapes of memory use that the verdicts' rules were drawn up for.
#include "leak_shapes.h"

#include <semaphore.h>
#include <sys/mman.h>

static void slow_leak(void) {
    for (int i = 0; i < REQUESTS * 10; i++) {
        char *block = keep(malloc(48)); // PLANTED slow_leak leaked
        work(3);
        if (next_random() % 4000)
            free(block);
    }
}

static void late_leak(void) {
    for (int i = 0; i < REQUESTS; i++) {
        SPANTRACE_SCOPE("request");
        work(4);
        if (i >= REQUESTS * 8 / 10)
            keep(malloc(100)); // PLANTED late_leak leaked
    }
}

// It is full after seven tenths of the run, and never freed.
static void slow_cache(void) {
    static void *volatile slots[1400];
    for (int i = 0; i < REQUESTS; i++) {
        work(4);
        if (!slots[i / 10 % 1400])
            slots[i / 10 % 1400] = keep(malloc(300));
    }
}

// Misses become rarer, but have not stopped when the run ends.
static void random_cache(void) {
    static void *slots[REQUESTS / 3];
    for (int i = 0; i < REQUESTS; i++) {
        SPANTRACE_SCOPE("request");
        void **slot = &slots[next_random() % (REQUESTS / 3)];
        if (!*slot)
            *slot = keep(malloc(300));
        work(2);
    }
}

// The run ends at the top of a tooth.
static void sawtooth(void) {
    static struct node *batch;
    for (int i = 0; i < REQUESTS; i++) {
        if (i % (REQUESTS / 4) == 0)
            free_list(&batch);
        push(&batch, malloc(sizeof *batch));
        work(2);
    }
}

static void *messages[REQUESTS];
static sem_t may_take, has_taken;

static void *consume(void *unused) {
    for (int i = 0; i < REQUESTS; i++) {
        if (i % 50 == 0) {
            sem_post(&has_taken);
            sem_wait(&may_take);
        }
        work(2);
        free(messages[i]);
    }
    return unused;
}

// The consumer takes 50 messages for every 100 that arrive, and the rest at the end.
static void backlog(void) {
    pthread_t consumer = start_thread(consume, NULL);
    for (int i = 0; i < REQUESTS; i++) {
        messages[i] = malloc(256); // PLANTED backlog growing
        if (i % 100 == 99) {
            sem_wait(&has_taken);
            sem_post(&may_take);
        }
    }
    for (int i = 0; i < REQUESTS / 100; i++)
        sem_post(&may_take);
    join_thread(consumer);
}

// The last doubling is as early as it can be.
static void doubling_vector(void) {
    int *items = NULL;
    for (int count = 0, capacity = 0; count < 16384; count++) {
        if (count == capacity) {
            capacity = capacity ? capacity * 2 : 1;
            items =
                keep(realloc(items, capacity * sizeof *items)); // PLANTED doubling_vector growing
        }
        work(3);
    }
    free(items);
}

static void one_worker_leaks(void) {
    hold(malloc(1 << 20));
    for (int worker = 0; worker < 3; worker++) {
        pid_t child = fork();
        for (int i = 0; child == 0 && i < REQUESTS; i++) {
            char *reply = keep(malloc(80)); // PLANTED one_worker_leaks leaked
            if (worker != 1 || i % 10)
                free(reply);
        }
        if (child == 0)
            exit(0);
        expect_success(child);
        if (worker == 1)
            dprintf(STDOUT_FILENO, "%d\n", child);
    }
}

static struct node *build(int count) {
    struct node *list = NULL;
    for (int i = 0; i < count; i++) {
        work(1);
        push(&list, malloc(sizeof *list));
    }
    return list;
}

static void batch_job(void) {
    struct node *list = build(REQUESTS);
    work(REQUESTS / 2);
    free_list(&list);
}

static void idle_server(void) {
    struct node *sessions = NULL;
    for (int i = 0; i < REQUESTS; i++) {
        work(1);
        push(&sessions, malloc(sizeof *sessions)); // PLANTED idle_server growing
    }
    usleep(100000);
    free_list(&sessions);
}

static void held_sessions(void) {
    static struct node *volatile sessions;
    for (int i = 0; i < REQUESTS; i++) {
        struct node *session = malloc(sizeof *session); // PLANTED held_sessions growing/leaked
        session->next = sessions;
        sessions = session;
        work(3);
    }
}

// Start-up does 99% of the work.
static void growth_after_long_start(void) {
    work(REQUESTS * 20);
    for (int i = 0; i < 1000; i++) {
        SPANTRACE_SCOPE("request");
        work(2);
        hold(malloc(10)); // PLANTED growth_after_long_start growing/leaked
    }
}

static void killed(void) {
    struct node *sessions = NULL;
    for (int i = 0; i < REQUESTS; i++) {
        push(&sessions, malloc(sizeof *sessions)); // PLANTED killed growing
        char *reply = keep(malloc(80));            // PLANTED killed leaked
        if (i % 10)
            free(reply);
    }
    raise(SIGKILL);
}

// As under a garbage collector: one block in twenty stays, and a sweep comes when the heap doubles.
static void collected_heap(void) {
    struct node *old = NULL, *young = NULL;
    for (int i = 0, young_count = 0; i < REQUESTS * 5; i++) {
        push(i % 20 ? &young : &old, malloc(sizeof *old)); // PLANTED collected_heap growing
        if (++young_count > 500 + i / 20) {
            free_list(&young);
            young_count = 0;
        }
    }
    free_list(&young);
    free_list(&old);
}

// The line serves start-up once. Much later it keeps five blocks in seven, between sweeps.
static void collected_after_early_use(void) {
    struct node *old = NULL, *young = NULL;
    for (int i = 0; i < REQUESTS; i++) {
        if (i == 1)
            work(REQUESTS * 2);
        push(i % 7 < 5 ? &old : &young, malloc(200)); // PLANTED collected_after_early_use growing
        if (i % 6000 == 5999)
            free_list(&young);
    }
    free_list(&young);
    free_list(&old);
}

static void pools(void) {
    static char arena[REQUESTS][16];
    for (int i = 0; i < REQUESTS; i++) {
        spantrace_pool_alloc("arena", arena[i], 16); // PLANTED pools growing/leaked
        if (i % 8)
            spantrace_pool_free("arena", arena[i]);
        int flags = MAP_PRIVATE | MAP_ANONYMOUS;
        if (i % 200 == 0)
            keep(mmap(NULL, 8192, PROT_READ, flags, -1, 0)); // PLANTED pools growing/leaked
    }
}

int main(int argc, char **argv) {
    CHECK(sem_init(&may_take, 0, 0) == 0 && sem_init(&has_taken, 0, 0) == 0);
    SCENARIO(slow_leak);
    SCENARIO(late_leak);
    SCENARIO(slow_cache);
    SCENARIO(random_cache);
    SCENARIO(sawtooth);
    SCENARIO(backlog);
    SCENARIO(doubling_vector);
    SCENARIO(one_worker_leaks);
    SCENARIO(batch_job);
    SCENARIO(held_sessions);
    SCENARIO(growth_after_long_start);
    SCENARIO(idle_server);
    SCENARIO(killed);
    SCENARIO(collected_heap);
    SCENARIO(collected_after_early_use);
    SCENARIO(pools);
    return 2;
}
