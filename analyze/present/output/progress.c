#include "analyze/present/output/progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { FIRST_DELAY_MS = 500, TERMINAL_PERIOD_MS = 100, LOG_PERIOD_MS = 10000 };

static uint64_t next_report_ms;
static bool on_terminal;
static int shown_width;

void progress_update(const char *activity, uint64_t done, uint64_t total) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    uint64_t now_ms = (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!next_report_ms) {
        on_terminal = isatty(STDERR_FILENO);
        next_report_ms = now_ms + (on_terminal ? FIRST_DELAY_MS : LOG_PERIOD_MS);
    }
    if (now_ms < next_report_ms)
        return;
    next_report_ms = now_ms + (on_terminal ? TERMINAL_PERIOD_MS : LOG_PERIOD_MS);
    progress_end();
    int percent = done < total ? (int)(100.0 * (double)done / (double)total) : 100;
    int width =
        fprintf(stderr, "spananalyze: %s: %d%%%s", activity, percent, on_terminal ? "" : "\n");
    shown_width = on_terminal ? width : 0;
}

void progress_end(void) {
    if (shown_width > 0)
        fprintf(stderr, "\r%*s\r", shown_width, "");
    shown_width = 0;
}
