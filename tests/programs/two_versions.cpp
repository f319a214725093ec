// Serves argv[1] requests. With -DNEW, lines move, a lambda and a parameter are added, parse
// allocates three blocks where it had two, and `audit` takes the place of `legacy`.
#include <csignal>
#include <cstdlib>
#include <spantrace.h>

#define NOINLINE __attribute__((noinline))

static void *volatile sink;

NOINLINE static void *xmalloc(size_t size) {
    return sink = malloc(size); // NOLINT(clang-diagnostic-deprecated-volatile): built as C++17
}

#ifdef NEW
#line 500
enum { TOKENS = 3 };

NOINLINE static void audit() {
    SPANTRACE_SCOPE("audit");
    xmalloc(10);
}

NOINLINE static void render(int = 0) {
#else
enum { TOKENS = 2 };

NOINLINE static void legacy() {
    SPANTRACE_SCOPE("legacy");
    free(xmalloc(7));
}

NOINLINE static void render() {
#endif
    SPANTRACE_SCOPE("render");
    free(xmalloc(1000));
}

NOINLINE static void parse() {
    SPANTRACE_SCOPE("http::parse");
    for (int i = 0; i < TOKENS; i++)
        free(xmalloc(100));
}

int main(int argc, char **argv) {
#ifdef NEW
    [] { sink = nullptr; }();
#endif
    auto reply = []() NOINLINE { free(xmalloc(50)); };
    for (int i = argc > 1 ? atoi(argv[1]) : 0; i > 0; i--) {
        SPANTRACE_SCOPE("request");
        parse();
        render();
        reply();
#ifdef NEW
        audit();
#else
        legacy();
#endif
    }
    return argc > 2 ? raise(SIGKILL) : 0;
}
