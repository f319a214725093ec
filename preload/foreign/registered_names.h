// Names that ITT and NVTX clients register once and then pass by handle. They last for ever,
// outside the program's heap, and equal texts share one. Takes no lock.
#ifndef PRELOAD_FOREIGN_REGISTERED_NAMES_H
#define PRELOAD_FOREIGN_REGISTERED_NAMES_H

// ITT's clients look inside these two.
struct itt_string {
    const char *text;
    void *reserved[4];
};

struct itt_domain {
    volatile int enabled;
    struct itt_string name;
};

// A name serves as either. NULL for a null text, or when there is no memory.
struct itt_domain *register_name(const char *text);

#endif
