// Preloaded, it gives the program that IDLE_THREAD_IN names a second thread, which allocates once
// and sleeps.
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_barrier_t has_allocated;

static void *idle(void *unused) {
    void *volatile block = malloc(1);
    free(block);
    pthread_barrier_wait(&has_allocated);
    for (;;)
        pause();
    return unused;
}

__attribute__((constructor)) static void start_idle_thread(void) {
    if (strcmp(getenv("IDLE_THREAD_IN") ?: "", program_invocation_short_name) != 0)
        return;
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_barrier_init(&has_allocated, NULL, 2);
    if (pthread_create(&(pthread_t){0}, NULL, idle, NULL) != 0)
        abort();
    pthread_barrier_wait(&has_allocated);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}
