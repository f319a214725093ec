// A oneTBB loop of eight pieces, each of which allocates 1,000,003 bytes.
#include <cstdlib>
#include <oneapi/tbb/parallel_for.h>

int main() {
    tbb::parallel_for(0, 8, [](int) { free(malloc(1000003)); });
}
