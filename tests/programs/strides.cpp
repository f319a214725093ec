// For cachegrind: one function writes to 4,096 fresh cache lines. The first argument is the exit
// status; the rest are printed.
#include <cstdio>
#include <cstdlib>

namespace grid {
enum { LINES = 4096, STRIDE = 256 };
volatile char cells[LINES * STRIDE];

__attribute__((noinline)) void touch(char value) {
    for (int line = 0; line < LINES; line++)
        cells[line * STRIDE + STRIDE / 2] = value;
}
} // namespace grid

int main(int argc, char **argv) {
    grid::touch(static_cast<char>(argc));
    for (int i = 2; i < argc; i++)
        std::printf("[%s]\n", argv[i]);
    return argc > 1 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 0;
}
