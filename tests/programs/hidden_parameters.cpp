// "Sema" is in the name of the function that keeps 100 bytes, and only among the parameters or
// template arguments of those that keep 2,000 and 30,000.
#include "testing.h"

struct Sema {
    static NOINLINE void check() {
        keep(malloc(100));
    }
};

template <typename Item> struct Box {};

NOINLINE void parse(Sema &, Box<Box<int>> *) {
    keep(malloc(2000));
}

template <typename Pass> NOINLINE void visit() {
    keep(malloc(30000));
}

int main() {
    Sema sema;
    Sema::check();
    parse(sema, nullptr);
    visit<Sema>();
}
