// A plug-in with its own operator new, whose blocks have a header. It prints the 4,096 bytes that
// its vector holds in the end.
#include <cstdio>
#include <cstdlib>
#include <vector>

static long live_bytes;

[[gnu::noinline]] void *operator new(std::size_t size) {
    auto *header = static_cast<std::size_t *>(std::malloc(size + 16));
    *header = size;
    live_bytes += size;
    return header + 2;
}

void operator delete(void *block) noexcept {
    if (!block)
        return;
    auto *header = static_cast<std::size_t *>(block) - 2;
    live_bytes -= *header;
    std::free(header);
}

void operator delete(void *block, std::size_t) noexcept {
    operator delete(block);
}

extern "C" void run() {
    std::vector<int> numbers;
    for (int i = 0; i < 1000; i++)
        numbers.push_back(i); // NOLINT(performance-inefficient-vector-operation): it must grow
    std::printf("%ld bytes\n", live_bytes);
}
