// Every form of new with every form of delete that fits it: one block of 192 bytes in each span.
#include "testing.h"

#include <new>

#define PAIR(form, new_arguments, delete_arguments)                                                \
    do {                                                                                           \
        SPANTRACE_SCOPE(#form #new_arguments #delete_arguments);                                   \
        void *block = keep(operator new form new_arguments);                                       \
        operator delete form delete_arguments;                                                     \
    } while (0)

#define EVERY_PAIR(form)                                                                           \
    PAIR(form, (size), (block));                                                                   \
    PAIR(form, (size), (block, size));                                                             \
    PAIR(form, (size, std::nothrow), (block, std::nothrow));                                       \
    PAIR(form, (size, alignment), (block, alignment));                                             \
    PAIR(form, (size, alignment), (block, size, alignment));                                       \
    PAIR(form, (size, alignment, std::nothrow), (block, alignment, std::nothrow))

int main() {
    const size_t size = 192;
    const std::align_val_t alignment{64};
    EVERY_PAIR();
    EVERY_PAIR([]);
}
