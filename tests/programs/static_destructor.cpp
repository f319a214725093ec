// A plug-in whose static object allocates 777 bytes as it is destroyed.
#include <cstdlib>

static void *volatile kept;

static struct Noisy {
    ~Noisy() {
        kept = std::malloc(777);
    }
} noisy;

extern "C" void run() {}
