// Prints its glibc's version and its mapped files. It keeps 1,000 bytes in a span whose name is
// four columns wide and six bytes long, and 2,000 bytes in one that is four of each.
#include <cstdio>
#include <cstdlib>
#include <gnu/libc-version.h>
#include <spantrace.h>

void *volatile kept;

namespace shop {
template <int Size> __attribute__((noinline)) void stock() {
    kept = malloc(Size); // the allocating line
}
} // namespace shop

int main() {
    spantrace_begin("在庫");
    shop::stock<1000>();
    spantrace_end();
    spantrace_begin("rest");
    shop::stock<2000>();
    spantrace_end();

    puts(gnu_get_libc_version());
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int byte; (byte = getc(maps)) != EOF;)
        putchar(byte);
    return fclose(maps);
}
