// timed_steps ROUNDS STEP...: each round is a span "job", with a span inside it for each step. A
// step is NAME,MICROSECONDS,BYTES[,PERIOD,MORE_MICROSECONDS,MORE_BYTES], and takes the two more in
// one round of each period. It counts one COUNTER for each byte, if that variable is set.
#include "testing.h"

#include <stdbool.h>

static void run_step(const char *text, long round) {
    char name[256];
    long numbers[5] = {0};
    size_t length = strcspn(text, ",");
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    char *rest = (char *)text + length;
    for (size_t i = 0; i < 5 && *rest; i++)
        numbers[i] = strtol(rest + 1, &rest, 10);
    bool takes_more = numbers[2] && round % numbers[2] == 0;
    long bytes = numbers[1] + takes_more * numbers[4];
    SPANTRACE_SCOPE(name);
    usleep(numbers[0] + takes_more * numbers[3]);
    if (bytes)
        free(malloc(bytes));
    if (getenv("COUNTER"))
        spantrace_count(getenv("COUNTER"), bytes);
}

int main(int argc, char **argv) {
    for (long round = 0; round < atol(argv[1]); round++) {
        SPANTRACE_SCOPE("job");
        for (int i = 2; i < argc; i++)
            run_step(argv[i], round);
    }
}
